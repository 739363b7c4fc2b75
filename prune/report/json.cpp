#include "prune/report/json.h"

namespace prune {
namespace {

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json to_json(const AlgorithmTiming& algorithm) {
  return {{"name", algorithm.name},
          {"direction", algorithm.direction},
          {"status", algorithm.status},
          {"reason", algorithm.reason},
          {"median_ms", algorithm.ok() ? Json(algorithm.ms.median) : Json()},
          {"workspace_bytes", algorithm.workspace_bytes},
          {"ms", algorithm.ok() ? prune::to_json(algorithm.ms) : Json()},
          {"first_call_ms", algorithm.ok() ? Json(algorithm.first_call_ms) : Json()}};
}

Json to_json(const LayerTiming& layer) {
  Json algorithms = Json::array();
  for (const AlgorithmTiming& algorithm : layer.algorithms)
    algorithms.push_back(to_json(algorithm));
  return {{"name", layer.name},
          {"type", layer.type},
          {"input", to_string(layer.input)},
          {"output", to_string(layer.output)},
          {"macs", layer.macs},
          {"chosen", layer.chosen},
          {"algorithms", algorithms}};
}

}  // namespace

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

Json to_json(const Summary& summary) {
  return {{"median", summary.median}, {"mean", summary.mean},  {"q1", summary.q1},
          {"q3", summary.q3},         {"p99", summary.p99},    {"low", summary.low},
          {"high", summary.high},     {"count", summary.count}};
}

Json to_json(const NetworkTiming& timing) {
  Json layers = Json::array();
  for (const LayerTiming& layer : timing.layers) layers.push_back(to_json(layer));
  return {{"batch", timing.execution.batch},
          {"forward_ms", to_json(timing.forward.summary)},
          {"first_call_ms", timing.forward.first_call_ms},
          {"layer_sum_ms", timing.layer_sum_ms()},
          {"images_per_second", 1e3 * timing.execution.batch / timing.forward.summary.median},
          {"memory",
           {{"weight_bytes", timing.memory.weight_bytes},
            {"activation_bytes", timing.memory.activation_bytes},
            {"workspace_bytes", timing.memory.workspace_bytes}}},
          {"layers", layers}};
}

Json to_json(const LayerOutcome& layer) {
  Json json{{"name", layer.name},
            {"width", layer.width},
            {"keep", layer.keep},
            {"spatial", layer.ranks.spatial},
            {"channel", layer.ranks.channel},
            {"held", layer.held}};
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
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace prune
