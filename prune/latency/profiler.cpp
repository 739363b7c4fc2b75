#include "prune/latency/profiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "prune/latency/int8_layers.h"
#include "prune/surgery/weights.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

/// At most about `count` multiples, from the first to the one that holds `most`.
std::vector<int> spread(int most, int multiple, int count) {
  const int steps = (most + multiple - 1) / multiple;
  const int stride = (steps + count - 1) / count;
  std::set<int> widths{multiple, steps * multiple};
  for (int step = stride; step < steps; step += stride) widths.insert(step * multiple);
  return {widths.begin(), widths.end()};
}

bool has_two_kernels(const NeededKind& kind) {
  const Node& node = kind.graph->nodes[kind.node];
  return kind.int8 && is_depthwise(*kind.graph, node) && node.is<Convolution>() &&
         groups_of(node) == kind.outputs;
}

/// The piece alone, at these widths.
Graph piece_graph(const NeededKind& kind, int inputs, int outputs, bool with_relu) {
  const Node& node = kind.graph->nodes[kind.node];
  if (has_two_kernels(kind)) {
    const Shape& input = kind.graph->shape(node.input());
    return one_layer({outputs, input.h, input.w},
                     Convolution{outputs, node.as<Convolution>()->window, outputs}, with_relu);
  }
  if (!has_grid(node)) return kind.graph->extract({kind.node});
  const bool bias = kind.piece != Piece::vertical;
  const Shape shape = piece_input(*kind.graph, node, kind.piece, inputs);
  if (node.is<Dense>()) return one_layer(shape, Dense{outputs}, with_relu);
  return one_layer(
      shape,
      Convolution{outputs, piece_window(node.as<Convolution>()->window, kind.piece), 1, bias},
      with_relu && bias);
}

class Profiler {
 public:
  Profiler(Runtime& runtime, LatencyTable& table, int64_t most_bytes)
      : most_bytes_(std::min<int64_t>(most_bytes, 400 << 20)),
        runtime_(runtime),
        table_(table),
        batch_(table.platform.batch),
        reference_(runtime
                       .prepare(one_layer({64, 16, 16}, Convolution{64, Window::square(3, 1, 1)}),
                                std::min(batch_, 8))
                       .run) {
    if (table.reference_ms == 0)
      table.reference_ms = measure({reference_}, {0.2}).front().summary.median;
  }

  /// Time is close to linear in the input width, and climbs in uneven steps with the output width.
  LatencyGrid grid_of(const NeededKind& kind) {
    const Node& node = kind.graph->nodes[kind.node];
    const int multiple = table_.channel_multiple;
    LatencyGrid grid{{kind.inputs}, {kind.outputs}};
    if (has_grid(node))
      grid = {
          kind.reads_image ? grid.inputs : spread(kind.inputs, multiple, 2),
          spread(
              kind.outputs, multiple,
              node.is<Dense>() ? 3 : std::min(runtime_.most_timed_widths(), kind.int8 ? 8 : 32))};
    if (has_two_kernels(kind)) {
      const int whole =
          (kind.outputs + kDepthwiseMultiple - 1) / kDepthwiseMultiple * kDepthwiseMultiple;
      grid.outputs = {whole - kDepthwiseMultiple / 2, whole};
    }
    // A layer that fills a CPU many times over takes time in proportion to its batch.
    constexpr int64_t kFillingMacs = int64_t{1} << 30;
    const int64_t macs = std::max<int64_t>(costs_of(*kind.graph, node).repeated_macs, 1);
    const int batch = !table_.platform.device.is_gpu()
                          ? static_cast<int>(std::clamp<int64_t>(kFillingMacs / macs, 1, batch_))
                          : batch_;
    std::vector<Timed> waiting{reference_};
    int64_t bytes = 0;
    for (const int inputs : grid.inputs) {
      for (const int outputs : grid.outputs) {
        const Graph piece = piece_graph(kind, inputs, outputs, table_.fuses_relu);
        Runtime::Prepared prepared = kind.int8
                                         ? runtime_.prepare_among_integers(in_int8(piece), batch)
                                         : runtime_.prepare(piece, batch);
        waiting.push_back(std::move(prepared.run));
        grid.algorithms.push_back(prepared.algorithm);
        bytes += prepared.bytes;
        if (bytes < most_bytes_ &&
            grid.algorithms.size() < grid.inputs.size() * grid.outputs.size())
          continue;
        append_times(std::exchange(waiting, {reference_}), static_cast<double>(batch_) / batch,
                     grid.ms);
        bytes = 0;
      }
    }
    return grid;
  }

 private:
  void append_times(const std::vector<Timed>& things, double factor,
                    std::vector<double>& ms) const {
    const std::vector<Measurement> measured = measure(things, {0.01, 0.03, 5, 15});
    for (size_t i = 1; i < measured.size(); ++i)
      ms.push_back(factor * table_.reference_ms * ratio(measured[i], measured[0]).median);
  }

  int64_t most_bytes_;  ///< Of layers that wait their turn.
  Runtime& runtime_;
  LatencyTable& table_;
  int batch_;
  Timed reference_;
};

Path cache_file(const Path& folder, const Platform& platform) {
  // It rises with any change to how layers are timed.
  constexpr int kMethod = 2;
  Random hash = Random(0).fork(PRUNE_VERSION).fork(kMethod);
  for (const auto& [key, value] : labels_of(platform)) hash = hash.fork(key).fork(value);
  return folder / fmt::format("latency-{:016x}.json", hash.next());
}

}  // namespace

std::vector<NeededKind> missing_kinds(const LatencyTable& table, const Original& original,
                                      const PiecesOf& pieces_of, bool with_int8) {
  std::map<std::string, NeededKind> needed;
  for (const auto& [graph, int8] :
       {std::pair{&original.given, false}, {&original.graph, false}, {&original.graph, true}}) {
    for (int index = 0; index < std::ssize(graph->nodes); ++index) {
      const Node& node = graph->nodes[index];
      if (table.is_free(*graph, node) || (int8 && !(with_int8 && has_int8_time(*graph, node))))
        continue;
      for (const Piece piece : pieces_of(node)) {
        const LayerKind kind = kind_of(*graph, node, piece, int8);
        NeededKind& widest =
            needed.try_emplace(kind.key, NeededKind{kind, graph, index, piece, int8}).first->second;
        widest.inputs = std::max(widest.inputs, kind.inputs);
        widest.outputs = std::max(widest.outputs, kind.outputs);
      }
    }
  }
  std::vector<NeededKind> missing;
  for (const auto& [key, kind] : needed) {
    if (!table.covers(kind)) missing.push_back(kind);
  }
  return missing;
}

LatencyTable profile_runtime(Runtime& runtime, const Original& original, const PiecesOf& pieces_of,
                             bool with_int8, const Path& cache, bool afresh, Context& context) {
  LatencyTable table{runtime.platform(), runtime.channel_multiple(), runtime.fuses_relu(),
                     runtime.folds_batch_norm()};
  const Path file = cache_file(cache, table.platform);
  try {
    if (!cache.empty() && !afresh && is_there(file)) table = read_latency_table(file);
  } catch (const InputError& error) {
    context.log.warn(
        fmt::format("measuring again, since the cached table is unusable: {}", error.what()));
  }
  const auto takes_no_time = [](const auto& entry) {
    return std::ranges::count(entry.second.ms, 0.0) == std::ssize(entry.second.ms);
  };
  if (std::ranges::all_of(table.grids, takes_no_time)) table.grids.clear();
  const std::vector<NeededKind> missing = missing_kinds(table, original, pieces_of, with_int8);
  if (missing.empty()) return table;
  Stage stage(context.log, "Profile", static_cast<double>(missing.size()));
  Profiler profiler(runtime, table, context.memory / 4);
  if (with_int8 && !table.conversion_ms) table.conversion_ms = conversion_ms(runtime);
  for (const NeededKind& kind : missing) {
    table.grids[kind.key] = profiler.grid_of(kind);
    stage.advance();
  }
  try {
    if (!cache.empty()) write_file(file, latency_table_text(table));
  } catch (const std::exception& error) {
    context.log.warn(fmt::format("the latency table could not be cached: {}", error.what()));
  }
  return table;
}

}  // namespace prune
