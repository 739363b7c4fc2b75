#include "prune/report/timing_json.h"

#include "prune/recipe/yaml.h"
#include "prune/report/findings.h"
#include "prune/report/json.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {

// The type macros work on JSON with sorted keys. What is absent keeps its default, so that older
// files stay readable.
using SortedJson = nlohmann::json;

/// The members of a T that are stored under their own names, for a T that stores more than those.
template <class T>
struct Plain : T {};

NLOHMANN_JSON_SERIALIZE_ENUM(Direction,
                             {{Direction::forward, name_of(Direction::forward)},
                              {Direction::backward_data, name_of(Direction::backward_data)},
                              {Direction::backward_filter, name_of(Direction::backward_filter)}})

inline void to_json(SortedJson& json, const Shape& shape) { json = to_string(shape); }
inline void from_json(const SortedJson& json, Shape& shape) {
  if (json != to_string(Shape{})) shape = parse_shape(json);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plain<Summary>, median, mean, q1, q3, p99, low,
                                                high, count)
inline void to_json(SortedJson& json, const Summary& ms) {
  if (ms.count > 0) json = Plain<Summary>{ms};
}
inline void from_json(const SortedJson& json, Summary& ms) { ms = json.get<Plain<Summary>>(); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plain<AlgorithmTiming>, name, direction, status,
                                                workspace_bytes, over_limit, plain, tensor_cores,
                                                winograd, fft, repeatable, fallback, pads, unfused,
                                                configuration, ms, first_call_ms)
inline void to_json(SortedJson& json, const AlgorithmTiming& algorithm) {
  json = Plain<AlgorithmTiming>{algorithm};
  json["reason"] = algorithm.refusal;
  json["median_ms"] = algorithm.timed() ? SortedJson(algorithm.ms.median) : SortedJson();
}
inline void from_json(const SortedJson& json, AlgorithmTiming& algorithm) {
  algorithm = json.get<Plain<AlgorithmTiming>>();
  algorithm.refusal = json.value("reason", "");
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Experiment, kind, inputs, outputs, batch, macs, ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plain<LayerTiming>, name, type, input, output, macs,
                                                parameters, after, groups, chosen, not_run, copy_ms,
                                                algorithms, experiments, unfused)
inline void to_json(SortedJson& json, const LayerTiming& layer) {
  json = Plain<LayerTiming>{layer};
  json.update({{"kernel_height", layer.window.y.size}, {"kernel_width", layer.window.x.size}});
}
inline void from_json(const SortedJson& json, LayerTiming& layer) {
  layer = json.get<Plain<LayerTiming>>();
  layer.window = {{json.value("kernel_height", 1)}, {json.value("kernel_width", 1)}};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SampleEvents, seconds, migrated, preempted,
                                                throttled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MemoryUse, weight_bytes, activation_bytes,
                                                workspace_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Roofline, gflops, gbytes_per_second, direct_gflops,
                                                gemm_gflops)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BatchTiming, batch, ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plain<Costs>, conv_macs, dense_macs, parameters,
                                                conv_parameters, dense_parameters, covered_macs,
                                                layers_not_run, repeated_macs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plain<Execution>, batch, algorithm, workspace_limit,
                                                cuda_graph)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuConditions, clock_mhz, most_clock_mhz,
                                                memory_clock_mhz, celsius, throttled_by,
                                                other_processes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plain<NetworkTiming>, predicted, input_wait_ms,
                                                memory, roofline, batches, layers, without_graph_ms,
                                                cold_cache_ms, layers_share)

namespace {

/// Without its nulls, and with every number in the range of the member that takes it.
SortedJson within_range(SortedJson json, const std::string& key) {
  const bool is_wide = key.ends_with("macs") || key.ends_with("parameters") ||
                       key.starts_with("workspace") || key.ends_with("_bytes");
  if (json.is_number() && (json.get<double>() < -1 || json.get<double>() > (is_wide ? 9e18 : 2e9)))
    refuse("the number {} is out of range", json.dump());
  for (auto item = json.begin(); json.is_structured() && item != json.end();) {
    *item = within_range(std::move(*item), json.is_object() ? item.key() : key);
    item = item->is_null() ? json.erase(item) : std::next(item);
  }
  return json;
}

NetworkTiming timing_from(const SortedJson& json) {
  NetworkTiming timing = json.get<Plain<NetworkTiming>>();
  timing.platform = platform_from(json.value("device", Labels()));
  timing.costs = json.get<Plain<Costs>>();
  // The first release wrote none of these four.
  Costs& costs = timing.costs;
  if (!json.contains("repeated_macs")) costs.repeated_macs = costs.conv_macs;
  if (json.contains("total_macs")) costs.total_macs = json["total_macs"].get<int64_t>();
  if (!json.contains("covered_macs")) {
    costs.covered_macs =
        std::min(costs.conv_macs, INT64_MAX / 2) + std::min(costs.dense_macs, INT64_MAX / 2);
    costs.layers_not_run = static_cast<int>(std::ranges::count_if(
        timing.layers, [](const LayerTiming& layer) { return !layer.not_run.empty(); }));
  }
  timing.execution = json.get<Plain<Execution>>();
  timing.execution.channels_last = json.at("layout") == "nhwc";
  timing.execution.math = math_named(json.value("math", "")).value_or(Math::fp32);
  timing.execution.halves = json.value("precision", "") == "fp16";
  if (json.contains("half_error")) timing.half_error = json["half_error"].get<double>();
  if (json.contains("conditions")) timing.conditions = json["conditions"].get<GpuConditions>();
  timing.forward = {json.value("first_call_ms", 0.0),
                    json.value("iterations_ms", std::vector<double>()),
                    json.value("events", std::vector<SampleEvents>()),
                    json.value("forward_ms", Summary()), json.value("preemptions_per_second", 0.0)};
  if (json.contains("waiting_share"))
    timing.forward.waiting_share = json["waiting_share"].get<double>();
  timing.backward.summary = json.value("backward_ms", Summary());
  return timing;
}

/// Whether a model within our limits could have it. The diagnosis computes with these.
bool is_possible(const LayerTiming& layer) {
  const auto is_work = [](const auto& timed) {
    return timed.macs >= 0 && timed.macs <= kMaxLayerMacs;
  };
  return is_work(layer) && std::ranges::all_of(layer.experiments, is_work) &&
         layer.parameters <= 3 * kMaxTensorElements &&
         std::max(layer.window.y.size, layer.window.x.size) <= kMaxWindowSetting;
}

}  // namespace

Json to_json(const NetworkTiming& timing) {
  const Execution& execution = timing.execution;
  SortedJson json = Plain<NetworkTiming>{timing};
  json.update(SortedJson(to_json(timing.costs)));
  json.update(SortedJson(Plain<Execution>{execution}));
  json.update({{"device", labels_of(timing.platform)},
               {"math", name_of(execution.math)},
               {"forward_ms", timing.forward.summary},
               {"backward_ms", timing.backward.summary},
               {"first_call_ms", timing.forward.first_call_ms},
               {"preemptions_per_second", timing.forward.preemptions_per_second},
               {"iterations_ms", timing.forward.samples_ms},
               {"events", timing.forward.events}});
  if (timing.forward.waiting_share) json["waiting_share"] = *timing.forward.waiting_share;
  json["layout"] = execution.channels_last ? "nhwc" : "nchw";
  json["precision"] = execution.halves ? "fp16" : "fp32";
  json["half_error"] = timing.half_error ? SortedJson(*timing.half_error) : SortedJson();
  json["conditions"] = timing.conditions ? SortedJson(*timing.conditions) : SortedJson();
  if (execution.workspace_limit == kNoLimit) json["workspace_limit"] = nullptr;
  json["layer_sum_ms"] = timing.layer_sum_ms();
  json["images_per_second"] = 1e3 * execution.batch / timing.forward.summary.median;
  if (timing.roofline.gflops == 0) json["roofline"] = nullptr;
  if (!timing.predicted) return json;
  for (const char* key : {"layer_sum_ms", "images_per_second", "first_call_ms", "memory"})
    json[key] = nullptr;
  return json;
}

NetworkTiming read_timing(const Path& file) {
  NetworkTiming timing;
  read_json_file(
      file, "a file from 'prune time --json'", kJsonFormatVersion, [&](const Json& json) {
        timing = naming(file.string(), [&] { return timing_from(within_range(json, "")); });
      });
  if (timing.layers.empty() || timing.execution.batch < 1 ||
      (!timing.predicted && !(timing.forward.summary.median > 0)))
    refuse("{}: it has no layers, batch or time", file.string());
  if (timing.execution.batch > kMaxBatch || std::ssize(timing.layers) > kMaxLayers ||
      !std::ranges::all_of(timing.layers, is_possible))
    refuse("{}: its batch or its layers are over the limits", file.string());
  return timing;
}

Json to_json(const Diagnosis& diagnosis, const NetworkTiming& compressed) {
  Json json{{"findings", to_json(diagnosis.findings)}, {"gap", nullptr}, {"pairs", Json::array()}};
  for (const PairAccount& pair : diagnosis.pairs) {
    Json entry{{"original", pair.original < 0 ? Json() : Json(pair.name)},
               {"parts", Json::array()}};
    for (const int part : pair.parts) entry["parts"].push_back(compressed.layers[part].name);
    if (!compressed.predicted)
      entry.update({{"original_ms", pair.original_ms},
                    {"promised_ms", pair.promised_ms},
                    {"measured_ms", pair.measured_ms},
                    {"explained_ms", pair.explained_ms},
                    {"noise_ms", pair.noise_ms},
                    {"slower", pair.slower}});
    json["pairs"].push_back(entry);
  }
  if (compressed.predicted) return json;
  const auto& [gap_ms, explained_ms, noise_ms] = diagnosis.convolutions;
  json["gap"] = {{"promised_speed_up", diagnosis.promised_speed_up},
                 {"measured_speed_up", diagnosis.original_ms / diagnosis.measured_ms},
                 {"original_ms", diagnosis.original_ms},
                 {"promised_ms", diagnosis.promised_ms()},
                 {"measured_ms", diagnosis.measured_ms},
                 {"convolutions",
                  {{"gap_ms", gap_ms}, {"explained_ms", explained_ms}, {"noise_ms", noise_ms}}}};
  for (const auto& [name, ms] : diagnosis.causes) json["gap"]["causes_ms"][name] = ms;
  return json;
}

}  // namespace prune
