#include "prune/report/json.h"

#include "prune/evaluate/confidence.h"

namespace prune {

namespace {

/// Of the output whose figure this is, if it is the one that the output is judged by.
Json interval_of(const Quality& quality, std::optional<double> Quality::* figure) {
  for (const Quality& output : quality.outputs) {
    if (output.*figure == quality.*figure) return interval_of(output, figure);
  }
  const auto& estimate = figure == &Quality::top1 ? quality.accuracy : quality.likeness;
  return estimate && estimate->value == quality.*figure
             ? Json{std::max(estimate->low, 0.0), estimate->high}
             : Json();
}

}  // namespace

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json to_json(const Costs& costs) {
  return {{"conv_macs", costs.conv_macs},
          {"dense_macs", costs.dense_macs},
          {"parameters", costs.parameters},
          {"conv_parameters", costs.conv_parameters},
          {"dense_parameters", costs.dense_parameters},
          {"repeated_macs", costs.repeated_macs},
          {"covered_macs", costs.covered_macs},
          {"total_macs", costs.total_macs ? Json(*costs.total_macs) : Json()},
          {"layers_not_run", costs.layers_not_run}};
}

Json to_json(const Costs& costs, std::optional<int64_t> file_bytes) {
  Json json = to_json(costs);
  json["file_bytes"] = file_bytes ? Json(*file_bytes) : Json();
  return json;
}

Json to_json(const Quality& quality) {
  Json json{{"images", quality.images}};
  for (const Measure& measure : kMeasures) json[measure.key] = or_null(quality.*measure.member);
  for (const auto& [key, figure] : {std::pair{"top1_interval", &Quality::top1},
                                    {"agreement_interval", &Quality::agreement},
                                    {"detection_agreement_interval", &Quality::detection_agreement},
                                    {"mask_iou_interval", &Quality::mask_iou}})
    json[key] = interval_of(quality, figure);
  json["divergence"] = quality.divergence > 0 ? Json(quality.divergence) : Json();
  json["damage"] = quality.damage.empty() ? Json() : Json(quality.damage);
  for (const Quality& output : quality.outputs) {
    Json own{{"name", output.output}, {"kind", output.kind}};
    own.update(to_json(output));
    json["outputs"].push_back(std::move(own));
  }
  return json;
}

Json to_json(const Costs& costs, int64_t file_bytes, const Quality& quality) {
  Json json = to_json(costs, file_bytes);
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
            {"int8", layer.int8},
            {"float_because", layer.float_because},
            {"sensitivity", layer.sensitivity ? or_null(layer.sensitivity->halved) : Json()},
            {"expected_divergence", layer.sensitivity ? Json(layer.sensitivity->planned) : Json()},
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
