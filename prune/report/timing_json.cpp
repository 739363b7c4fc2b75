#include "prune/report/timing_json.h"

namespace prune {
namespace {

Json summary_json(const Summary& summary) {
  if (summary.count == 0) return {};
  return {{"median", summary.median}, {"mean", summary.mean},  {"q1", summary.q1},
          {"q3", summary.q3},         {"p99", summary.p99},    {"low", summary.low},
          {"high", summary.high},     {"count", summary.count}};
}

Json algorithm_json(const AlgorithmTiming& algorithm) {
  return {{"name", algorithm.name},
          {"direction", name_of(algorithm.direction)},
          {"status", algorithm.status},
          {"reason", algorithm.refusal},
          {"median_ms", algorithm.timed() ? Json(algorithm.ms.median) : Json()},
          {"workspace_bytes", algorithm.workspace_bytes},
          {"over_limit", algorithm.over_limit},
          {"plain", algorithm.plain},
          {"tensor_cores", algorithm.tensor_cores},
          {"winograd", algorithm.winograd},
          {"fft", algorithm.fft},
          {"repeatable", algorithm.repeatable},
          {"ms", summary_json(algorithm.ms)},
          {"first_call_ms", algorithm.timed() ? Json(algorithm.first_call_ms) : Json()}};
}

Json layer_json(const LayerTiming& layer) {
  Json algorithms = Json::array();
  for (const AlgorithmTiming& algorithm : layer.algorithms)
    algorithms.push_back(algorithm_json(algorithm));
  return {{"name", layer.name},
          {"type", layer.type},
          {"input", to_string(layer.input)},
          {"output", to_string(layer.output)},
          {"macs", layer.macs},
          {"chosen", layer.chosen},
          {"not_run", layer.not_run},
          {"copy_ms", layer.copy_ms},
          {"algorithms", algorithms}};
}

}  // namespace

Json to_json(const NetworkTiming& timing) {
  const Execution& execution = timing.execution;
  const auto measured = [&](double value) { return timing.predicted ? Json() : Json(value); };
  Json layers = Json::array();
  for (const LayerTiming& layer : timing.layers) layers.push_back(layer_json(layer));
  return {{"device", timing.device},
          {"predicted", timing.predicted},
          {"batch", execution.batch},
          {"algorithm", execution.algorithm},
          {"layout", execution.channels_last ? "nhwc" : "nchw"},
          {"math", name_of(execution.math)},
          {"workspace_limit",
           execution.workspace_limit == kNoLimit ? Json() : Json(execution.workspace_limit)},
          {"forward_ms", summary_json(timing.forward.summary)},
          {"backward_ms", summary_json(timing.backward.summary)},
          {"first_call_ms", measured(timing.forward.first_call_ms)},
          {"layer_sum_ms", measured(timing.layer_sum_ms())},
          {"images_per_second", measured(1e3 * execution.batch / timing.forward.summary.median)},
          {"memory",
           {{"weight_bytes", timing.memory.weight_bytes},
            {"activation_bytes", timing.memory.activation_bytes},
            {"workspace_bytes", timing.memory.workspace_bytes}}},
          {"layers", layers}};
}

}  // namespace prune
