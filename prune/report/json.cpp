#include "prune/report/json.h"

#include "prune/evaluate/confidence.h"

namespace prune {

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
  const auto interval = [](const std::optional<double>& percent, int images) {
    if (!percent) return Json();
    const auto [low, high] = share_interval(*percent, images);
    return Json{low, high};
  };
  const std::optional<Drop> disagreement =
      quality.agreement ? std::nullopt : drop_of(quality, false);
  const Json overlap_interval =
      disagreement ? Json{100 - disagreement->interval.high, 100 - disagreement->interval.low}
                   : Json();
  Json json{
      {"images", quality.images},
      {"top1", or_null(quality.top1)},
      {"top5", or_null(quality.top5)},
      {"agreement", or_null(quality.agreement)},
      {"kl", or_null(quality.kl)},
      {"output_error", or_null(quality.output_error)},
      {"psnr", or_null(quality.psnr)},
      {"top1_interval", interval(quality.top1, quality.labelled)},
      {"agreement_interval", interval(quality.agreement, quality.images)},
      {"detection_agreement", or_null(quality.detection_agreement)},
      {"detection_agreement_interval", quality.detection_agreement ? overlap_interval : Json()},
      {"map50", or_null(quality.map50)},
      {"map", or_null(quality.map)},
      {"mask_iou", or_null(quality.mask_iou)},
      {"mask_iou_interval", quality.detection_agreement ? Json() : overlap_interval},
      {"mean_iou", or_null(quality.mean_iou)},
      {"metric", or_null(quality.metric)},
      {"divergence", quality.divergence > 0 ? Json(quality.divergence) : Json()}};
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
