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

Json to_json(const Quality& quality) {
  return {{"images", quality.images},      {"top1", or_null(quality.top1)},
          {"top5", or_null(quality.top5)}, {"agreement", or_null(quality.agreement)},
          {"kl", or_null(quality.kl)},     {"output_error", or_null(quality.output_error)},
          {"psnr", or_null(quality.psnr)}};
}

Json to_json(const Costs& costs, const Quality& quality) {
  Json json = to_json(costs);
  json.update(to_json(quality));
  return json;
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

std::string json_document(const Json& body, const Warnings& warnings) {
  Json document{{"format_version", kJsonFormatVersion}, {"prune_version", PRUNE_VERSION}};
  document.update(body);
  document["warnings"] = warnings;
  return json_text(document);
}

}  // namespace prune
