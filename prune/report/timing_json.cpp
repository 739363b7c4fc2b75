#include "prune/report/timing_json.h"

#include <cstdio>

#include "prune/report/json.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Calls field(key, member) for each stored member of a record, whether it is being read or
/// written.
template <class T, class Field>
void for_each_field(T& r, Field field) {
  using Record = std::remove_const_t<T>;
  const auto all = [&](auto&&... entries) { (field(entries.first, entries.second), ...); };
  const auto key = [](const char* name, auto& member) {
    return std::pair<const char*, decltype(member)>(name, member);
  };
  if constexpr (std::is_same_v<Record, Summary>) {
    all(key("median", r.median), key("mean", r.mean), key("q1", r.q1), key("q3", r.q3),
        key("p99", r.p99), key("low", r.low), key("high", r.high), key("count", r.count));
  } else if constexpr (std::is_same_v<Record, AlgorithmTiming>) {
    all(key("name", r.name), key("direction", r.direction), key("status", r.status),
        key("reason", r.refusal), key("workspace_bytes", r.workspace_bytes),
        key("over_limit", r.over_limit), key("plain", r.plain), key("tensor_cores", r.tensor_cores),
        key("winograd", r.winograd), key("fft", r.fft), key("repeatable", r.repeatable),
        key("fallback", r.fallback), key("ms", r.ms), key("first_call_ms", r.first_call_ms));
  } else if constexpr (std::is_same_v<Record, Experiment>) {
    all(key("kind", r.kind), key("inputs", r.inputs), key("outputs", r.outputs),
        key("batch", r.batch), key("macs", r.macs), key("ms", r.ms));
  } else if constexpr (std::is_same_v<Record, LayerTiming>) {
    all(key("name", r.name), key("type", r.type), key("input", r.input), key("output", r.output),
        key("macs", r.macs), key("parameters", r.parameters), key("after", r.after),
        key("kernel_height", r.window.y.size), key("kernel_width", r.window.x.size),
        key("groups", r.groups), key("chosen", r.chosen), key("not_run", r.not_run),
        key("copy_ms", r.copy_ms), key("algorithms", r.algorithms),
        key("experiments", r.experiments));
  } else if constexpr (std::is_same_v<Record, SampleEvents>) {
    all(key("seconds", r.seconds), key("migrated", r.migrated), key("preempted", r.preempted),
        key("throttled", r.throttled));
  } else if constexpr (std::is_same_v<Record, MemoryUse>) {
    all(key("weight_bytes", r.weight_bytes), key("activation_bytes", r.activation_bytes),
        key("workspace_bytes", r.workspace_bytes));
  } else if constexpr (std::is_same_v<Record, Roofline>) {
    all(key("gflops", r.gflops), key("gbytes_per_second", r.gbytes_per_second),
        key("direct_gflops", r.direct_gflops), key("gemm_gflops", r.gemm_gflops));
  } else if constexpr (std::is_same_v<Record, BatchTiming>) {
    all(key("batch", r.batch), key("ms", r.ms));
  } else {
    all(key("device", r.device), key("predicted", r.predicted), key("batch", r.execution.batch),
        key("algorithm", r.execution.algorithm), key("math", r.execution.math),
        key("conv_macs", r.costs.conv_macs), key("dense_macs", r.costs.dense_macs),
        key("parameters", r.costs.parameters), key("conv_parameters", r.costs.conv_parameters),
        key("dense_parameters", r.costs.dense_parameters), key("forward_ms", r.forward.summary),
        key("backward_ms", r.backward.summary), key("first_call_ms", r.forward.first_call_ms),
        key("input_wait_ms", r.input_wait_ms), key("memory", r.memory), key("roofline", r.roofline),
        key("batches", r.batches), key("layers", r.layers),
        key("iterations_ms", r.forward.samples_ms), key("events", r.forward.events));
  }
}

template <class T>
constexpr bool kIsPlain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                          std::is_same_v<T, std::map<std::string, std::string>>;

template <class T>
Json written(const T& value) {
  Json json;
  if constexpr (kIsPlain<T>) {
    json = value;
  } else if constexpr (std::is_enum_v<T>) {
    json = name_of(value);
  } else if constexpr (std::is_same_v<T, Shape>) {
    json = to_string(value);
  } else if constexpr (requires { value.begin(); }) {
    json = Json::array();
    for (const auto& item : value) json.push_back(written(item));
  } else {
    for_each_field(value,
                   [&](const char* key, const auto& member) { json[key] = written(member); });
    if constexpr (std::is_same_v<T, Summary>) {
      if (value.count == 0) json = nullptr;
    } else if constexpr (std::is_same_v<T, AlgorithmTiming>) {
      json["median_ms"] = value.timed() ? Json(value.ms.median) : Json();
    }
  }
  return json;
}

/// What is absent or null keeps its default, so that older files stay readable.
template <class T>
void read_into(T& value, const Json& json) {
  if (json.is_null()) return;
  if constexpr (std::is_same_v<T, int> || std::is_same_v<T, int64_t>) {
    const auto number = json.get<int64_t>();
    if (number < -1 || number > std::numeric_limits<T>::max())
      refuse("the number {} is out of range", json.dump());
    value = static_cast<T>(number);
  } else if constexpr (kIsPlain<T>) {
    value = json.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    for (const int index : {0, 1, 2}) {
      if (json.get<std::string>() == name_of(static_cast<T>(index))) value = static_cast<T>(index);
    }
  } else if constexpr (std::is_same_v<T, Shape>) {
    if (json != to_string(Shape{})) value = parse_shape(json.get<std::string>());
  } else if constexpr (requires { value.begin(); }) {
    for (const Json& item : json.get_ref<const Json::array_t&>())
      read_into(value.emplace_back(), item);
  } else {
    for_each_field(
        value, [&](const char* key, auto& member) { read_into(member, json.value(key, Json())); });
  }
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

Json finding_json(const Finding& finding) {
  return {{"cause", finding.cause},
          {"layer", finding.layer.empty() ? Json() : Json(finding.layer)},
          {"evidence", finding.evidence},
          {"advice", finding.advice},
          {"ms", finding.ms > 0 ? Json(finding.ms) : Json()},
          {"proved", finding.proved},
          {"in_gap", finding.in_gap}};
}

}  // namespace

Json to_json(const NetworkTiming& timing) {
  const Execution& execution = timing.execution;
  Json json = written(timing);
  json["layout"] = execution.channels_last ? "nhwc" : "nchw";
  json["workspace_limit"] =
      execution.workspace_limit == kNoLimit ? Json() : Json(execution.workspace_limit);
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
  read_json_file(file, "a file from 'prune time --json'", kJsonFormatVersion,
                 [&](const Json& json) {
                   timing.execution.channels_last = json.at("layout") == "nhwc";
                   naming(file.string(), [&] {
                     read_into(timing.execution.workspace_limit, json.at("workspace_limit"));
                     read_into(timing, json);
                   });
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
  Json json{{"verdict", diagnosis.verdict},
            {"findings", Json::array()},
            {"gap", nullptr},
            {"pairs", Json::array()}};
  for (const Finding& finding : diagnosis.findings)
    json["findings"].push_back(finding_json(finding));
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
