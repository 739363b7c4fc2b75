#include "prune/report/json.h"

namespace prune {

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json to_json(const Costs& costs) {
  return {{"conv_macs", costs.conv_macs},
          {"dense_macs", costs.dense_macs},
          {"parameters", costs.parameters},
          {"conv_parameters", costs.conv_parameters},
          {"dense_parameters", costs.dense_parameters}};
}

Json to_json(const Accuracy& accuracy) {
  return {{"images", accuracy.images},      {"top1", or_null(accuracy.top1)},
          {"top5", or_null(accuracy.top5)}, {"agreement", or_null(accuracy.agreement)},
          {"kl", or_null(accuracy.kl)},     {"output_error", or_null(accuracy.output_error)},
          {"psnr", or_null(accuracy.psnr)}};
}

Json to_json(const LayerOutcome& layer) {
  Json json{{"name", layer.name},
            {"width", layer.width},
            {"keep", layer.keep},
            {"spatial", layer.ranks.spatial},
            {"channel", layer.ranks.channel},
            {"held", layer.held},
            {"error", nullptr}};
  if (layer.errors)
    json["error"] = {{"without_refit", layer.errors->without_refit},
                     {"linear", layer.errors->linear},
                     {"final", layer.errors->final}};
  return json;
}

std::string json_document(const Json& body, const Console& console) {
  Json document{{"format_version", kJsonFormatVersion}, {"prune_version", version()}};
  document.update(body);
  document["warnings"] = console.warnings();
  return json_text(document);
}

}  // namespace prune
