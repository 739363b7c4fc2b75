#include "prune/report/timing_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "prune/report/console.h"

namespace prune {
namespace {

constexpr size_t kMostColumns = 4;

bool has_many_algorithms(const NetworkTiming& timing) {
  return algorithm_names(timing, Direction::forward).size() > kMostColumns;
}

bool has_limit(const NetworkTiming& timing) { return timing.execution.workspace_limit != kNoLimit; }

std::string traits_text(const Algorithm& algorithm) {
  std::vector<std::string> traits;
  if (algorithm.tensor_cores) traits.push_back("tensor cores");
  if (algorithm.pads) traits.emplace_back("pads its channels");
  if (!algorithm.unfused.empty()) traits.push_back("not fused: " + algorithm.unfused);
  if (algorithm.winograd) traits.push_back("Winograd");
  if (algorithm.fft) traits.push_back("FFT");
  if (!algorithm.repeatable) traits.push_back("not repeatable");
  return fmt::format("{}", fmt::join(traits, ", "));
}

/// Each convolution and direction that has algorithms.
template <class Visit>
void for_each_product(const NetworkTiming& timing, Visit visit) {
  for (const Direction direction : kDirections) {
    for (const LayerTiming& layer : timing.layers) {
      const auto in_direction = [&](const AlgorithmTiming& a) { return a.direction == direction; };
      if (layer.is_convolution() &&
          std::any_of(layer.algorithms.begin(), layer.algorithms.end(), in_direction))
        visit(layer, direction);
    }
  }
}

Table ranking_table(const NetworkTiming& timing) {
  Table table(timing.predicted
                  ? std::vector<std::string>{"Layer", "Direction", ">Rank", "Engine", ">Workspace",
                                             "Limit", "Notes"}
                  : std::vector<std::string>{"Layer", "Direction", ">Rank", "Algorithm",
                                             ">Workspace", "Limit", "Notes", ">ms", ">First call"});
  for_each_product(timing, [&](const LayerTiming& layer, Direction direction) {
    int rank = 0;
    for (const AlgorithmTiming& a : layer.algorithms) {
      if (a.direction != direction) continue;
      table.add({layer.name, name_of(direction), std::to_string(++rank), a.name,
                 a.usable() ? bytes_text(a.workspace_bytes) : "", a.over_limit ? "over" : "",
                 traits_text(a), algorithm_cell(&a),
                 a.timed() ? milliseconds_text(a.first_call_ms) : ""});
    }
  });
  return table;
}

/// The heuristic's choice beside the fastest, under the limit and without it.
Table choices_table(const NetworkTiming& timing) {
  std::vector<Limit> limits{Limit::obeyed};
  if (has_limit(timing)) limits.push_back(Limit::lifted);
  std::vector<std::string> headings{"Layer", "Direction"};
  for (const Limit limit : limits) {
    const std::string suffix = limit == Limit::lifted ? ", no limit" : "";
    const auto more =
        timing.predicted
            ? std::vector<std::string>{"First choice" + suffix, "Tensor cores", ">Workspace"}
            : std::vector<std::string>{"Heuristic" + suffix, ">ms", "Fastest" + suffix, ">ms"};
    headings.insert(headings.end(), more.begin(), more.end());
  }
  Table table(headings);
  for_each_product(timing, [&](const LayerTiming& layer, Direction direction) {
    std::vector<std::string> cells{layer.name, name_of(direction)};
    for (const Limit limit : limits) {
      const AlgorithmTiming* first = layer.heuristic(limit, direction);
      const AlgorithmTiming* best = layer.fastest(limit, direction);
      cells.push_back(first != nullptr ? first->name : "none");
      if (timing.predicted) {
        cells.insert(cells.end(), {first == nullptr      ? ""
                                   : first->tensor_cores ? "yes"
                                                         : "no",
                                   first == nullptr ? "" : bytes_text(first->workspace_bytes)});
      } else {
        cells.insert(cells.end(), {algorithm_cell(first), best != nullptr ? best->name : "none",
                                   algorithm_cell(best)});
      }
    }
    table.add(cells);
  });
  return table;
}

Table backward_table(const NetworkTiming& timing) {
  std::vector<std::string> headings{"Layer"};
  std::vector<std::pair<std::string, Direction>> columns;
  for (const Direction direction : {Direction::backward_data, Direction::backward_filter}) {
    for (const std::string& name : algorithm_names(timing, direction)) {
      headings.push_back(fmt::format(">{} {}", name_of(direction), name));
      columns.emplace_back(name, direction);
    }
  }
  Table table(headings);
  for (const LayerTiming& layer : timing.layers) {
    if (!layer.is_convolution()) continue;
    std::vector<std::string> cells{layer.name};
    for (const auto& [name, direction] : columns)
      cells.push_back(algorithm_cell(layer.find(name, direction)));
    table.add(cells);
  }
  return table;
}

std::string whole_network_text(const NetworkTiming& timing) {
  const Summary& ms = timing.forward.summary;
  std::string text = fmt::format(
      "{}: median {} ms (95% interval {} to {}; quartiles {} to {}; p99 {}; {} runs), "
      "{:.1f} images/s\n"
      "First call {} ms, not counted\n",
      timing.costs.layers_not_run > 0 ? "The part that can be run" : "Whole network",
      milliseconds_text(ms.median), milliseconds_text(ms.low), milliseconds_text(ms.high),
      milliseconds_text(ms.q1), milliseconds_text(ms.q3), milliseconds_text(ms.p99), ms.count,
      1e3 * timing.execution.batch / ms.median, milliseconds_text(timing.forward.first_call_ms));
  if (!timing.layers.empty())
    text +=
        fmt::format("Sum of layers {} ms ({:+.0f}%)\n", milliseconds_text(timing.layer_sum_ms()),
                    100 * (timing.layer_sum_ms() / ms.median - 1));
  if (timing.without_graph_ms.count > 0)
    text += fmt::format("Without the CUDA graph: median {} ms\n",
                        milliseconds_text(timing.without_graph_ms.median));
  if (timing.cold_cache_ms.count > 0)
    text += fmt::format("With a cold cache: median {} ms\n",
                        milliseconds_text(timing.cold_cache_ms.median));
  if (timing.half_error)
    text += fmt::format(
        "Half precision is off from float by {:.2g} of the largest output, on random inputs\n",
        *timing.half_error);
  if (const auto& gpu = timing.conditions)
    text += fmt::format("The GPU ran at {} of {} MHz and {} degrees, with {} other processes\n",
                        gpu->clock_mhz, gpu->most_clock_mhz, gpu->celsius, gpu->other_processes);
  if (timing.input_wait_ms.count > 0)
    text += fmt::format("Wait for images: median {} ms a batch, not counted\n",
                        milliseconds_text(timing.input_wait_ms.median));
  if (timing.backward.summary.count > 0)
    text +=
        fmt::format("Backward: median {} ms\n", milliseconds_text(timing.backward.summary.median));
  if (timing.memory.activation_bytes == 0) return text;  // Another runtime's is unknown.
  return text + fmt::format("Memory: weights {}, activations {}, workspace {}\n",
                            bytes_text(timing.memory.weight_bytes),
                            bytes_text(timing.memory.activation_bytes),
                            bytes_text(timing.memory.workspace_bytes));
}

}  // namespace

std::vector<std::string> algorithm_names(const NetworkTiming& timing, Direction direction) {
  std::vector<std::string> names;
  for (const LayerTiming& layer : timing.layers) {
    for (const AlgorithmTiming& algorithm : layer.algorithms) {
      if (layer.is_convolution() && algorithm.direction == direction &&
          !contains(names, algorithm.name))
        names.push_back(algorithm.name);
    }
  }
  return names;
}

std::string algorithm_cell(const AlgorithmTiming* algorithm) {
  if (algorithm == nullptr) return "";
  return algorithm->timed()
             ? (algorithm->over_limit ? "*" : "") + milliseconds_text(algorithm->ms.median)
             : algorithm->status;
}

Table timing_table(const NetworkTiming& timing) {
  std::vector<std::string> names = algorithm_names(timing, Direction::forward);
  if (names.size() == 1 || has_many_algorithms(timing)) names.clear();
  std::vector<std::string> headings{"Layer",  "Output",    ">MACs",   ">ms",
                                    ">Share", "Algorithm", ">GFLOP/s"};
  for (const std::string& name : names) headings.push_back(">" + name);
  Table table(headings);
  for (const LayerTiming& layer : timing.layers) {
    if (!layer.not_run.empty()) table.add({layer.name, "", "", "not run"});
    if (layer.algorithms.empty()) continue;
    const double ms = layer.ms().median;
    std::vector<std::string> cells{
        layer.name,
        to_string(layer.output),
        layer.macs > 0 ? with_commas(layer.macs) : "",
        algorithm_cell(layer.find(layer.chosen)),
        share_text(ms, timing.layer_sum_ms()),
        layer.is_convolution() ? layer.chosen : "",
        layer.macs > 0 && ms > 0 ? decimal_text(2e-6 * layer.macs * timing.execution.batch / ms, 0)
                                 : ""};
    for (const std::string& name : names) cells.push_back(algorithm_cell(layer.find(name)));
    table.add(cells);
  }
  return table;
}

Table batches_table(const std::vector<const NetworkTiming*>& timings) {
  std::vector<std::string> headings{">Batch", ">ms", ">Images/s"};
  if (timings.size() > 1) headings.insert(headings.end(), {">Baseline ms", ">Speed-up"});
  Table table(headings);
  for (const auto& [batch, ms] : timings.back()->batches) {
    std::vector<std::string> cells{std::to_string(batch), milliseconds_text(ms.median),
                                   decimal_text(1e3 * batch / ms.median, 1)};
    for (const BatchTiming& before : timings.front()->batches) {
      if (before.batch == batch)
        cells.insert(cells.end(), {milliseconds_text(before.ms.median),
                                   ratio_text(before.ms.median, ms.median)});
    }
    table.add(cells);
  }
  return table;
}

std::string settings_text(const NetworkTiming& timing) {
  const Execution& execution = timing.execution;
  std::vector<std::string> parts{fmt::format("batch {}", execution.batch)};
  if (!execution.algorithm.empty()) parts.push_back("algorithm " + execution.algorithm);
  if (timing.is_gpu())
    parts.push_back(fmt::format("{}; {}", execution.channels_last ? "nhwc" : "nchw",
                                execution.halves ? "stored in fp16" : name_of(execution.math)));
  if (has_limit(timing))
    parts.push_back("workspace limit " + bytes_text(execution.workspace_limit));
  for (const auto& [key, value] : labels_of(timing.platform)) {
    if (key != "name" && key != "device" && key != "batch")
      parts.push_back(fmt::format("{} {}", key, value));
  }
  return printable(fmt::format("{}: {}", timing.platform.device.name, fmt::join(parts, "; ")));
}

std::string timing_notes(const NetworkTiming& timing) {
  std::string text = timing.predicted
                         ? "These rankings are cuDNN's predictions. Nothing was run or timed.\n"
                         : whole_network_text(timing);
  std::map<std::string, int> reasons;
  for (const LayerTiming& layer : timing.layers) {
    if (layer.copy_ms > 0) {
      text +=
          printable(fmt::format("{} has no GPU kernel; copying its inputs to the CPU takes {} ms",
                                layer.name, milliseconds_text(layer.copy_ms))) +
          "\n";
    }
    if (!layer.unfused.empty())
      ++reasons["Not fused into the convolution, and so launched apart: " + layer.unfused];
    if (!layer.not_run.empty()) ++reasons["Not run, and in no total: " + layer.not_run];
    for (const AlgorithmTiming& a : layer.algorithms) {
      if (!a.refusal.empty())
        ++reasons[fmt::format("{}, {}: {}", a.name, name_of(a.direction), a.refusal)];
    }
  }
  for (const auto& [reason, layers] : reasons)
    text += fmt::format("{} ({} layer{})\n", printable(reason), layers, layers == 1 ? "" : "s");
  if (has_limit(timing) && !timing.predicted) text += "* needs more workspace than the limit\n";
  return text + settings_text(timing) + "\n";
}

std::string timing_text(const NetworkTiming& timing) {
  const bool listed = timing.predicted || has_many_algorithms(timing);
  std::string text = listed ? ranking_table(timing).text() + "\n" : "";
  if (!listed && !algorithm_names(timing, Direction::backward_data).empty())
    text += backward_table(timing).text() + "\n";
  if (listed || has_limit(timing)) text += choices_table(timing).text() + "\n";
  if (!timing.predicted && !timing.layers.empty()) text += timing_table(timing).text() + "\n";
  if (!timing.batches.empty()) text += batches_table({&timing}).text() + "\n";
  return text + timing_notes(timing);
}

}  // namespace prune
