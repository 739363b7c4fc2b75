#include "prune/survey/memory.h"

#include "prune/calibrate/activations.h"
#include "prune/survey/side_by_side.h"
#include "prune/survey/weighting.h"
#include "runtime/graph/costs.h"
#include "runtime/memory.h"

namespace prune {

MemoryNeeds estimate_memory(const Recipe& recipe, const Graph& graph,
                            const std::vector<Dial>& dials, int64_t images, bool builds_rivals,
                            const Device& device) {
  constexpr int64_t kRowsInFlight = 4096;
  const Costs costs = costs_of(graph);
  const int64_t batch = calibration_batch(graph, device);
  int64_t largest_value = 0;
  int64_t all_values = 0;
  int64_t metrics = 0;
  int64_t statistics = 0;
  int64_t selecting = 0;
  int64_t fitting = 0;
  std::vector<bool> changed(graph.nodes.size(),
                            recipe.refit == Refit::all || recipe.resolution ||
                                !recipe.remove.empty() || recipe.methods.int8 ||
                                std::ranges::any_of(recipe.layers, [](const LayerRule& rule) {
                                  return rule.int8.value_or(false);
                                }));
  std::vector<bool> surveyed(graph.nodes.size());
  for (const Dial& dial : dials) {
    if (dial.surveyed) statistics += dial.curve_bytes;
    for (const int node : dial.layers) {
      changed[node] = true;
      if (dial.surveyed) surveyed[node] = true;
    }
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    largest_value = std::max(largest_value, graph.shape(node.output()).size());
    all_values += graph.shape(node.output()).size();
    if (!changed[index] || !is_refittable(graph, node)) continue;
    const int64_t d = patch_size(node);
    const int64_t n = graph.shape(node.output()).c;
    if (recipe.weighted && n <= kMaxMetricWidth) metrics += 8 * 4 * n * n;
    const bool wide = d > kMaxGramColumns;
    const int64_t rows =
        std::min(reservoir_rows(d + n), images * graph.shape(node.output()).area());
    const int64_t square = 8 * (wide ? std::min<int64_t>(rows, kMaxGramColumns) * rows : d * d);
    const int64_t weight = (wide ? 4 : 8) * d * n;
    if (surveyed[index]) {
      statistics += (wide ? 4 * rows * d : square + 4 * std::min(rows, kRowsInFlight) * d) +
                    4 * batch * graph.shape(node.input()).size();
      selecting = std::max(
          selecting, (2 * square + 4 * weight) * (d <= kSmallLayerInputs ? layers_at_once() : 1));
    }
    fitting = std::max(fitting, 7 * square / 2 + 4 * weight + 4 * rows * (d + 3 * n) +
                                    8 * std::min(rows, kRowsInFlight) * d);
  }
  // The original, the compressed copy of its convolutions, and a program's packed copy of those.
  const int64_t base = kProgramBytes + 4 * (costs.parameters + 2 * costs.conv_parameters) +
                       batch * largest_value * 4 * 8;
  const int64_t gradients =
      recipe.weighted ? 4 * (2 * gradient_batch(graph, device) * all_values + costs.conv_parameters)
                      : 0;
  const int64_t surveying = base + metrics + std::max(gradients, statistics + selecting);
  const int64_t rebuilding = base + metrics + fitting;
  // A search keeps the survey while it rebuilds.
  if (builds_rivals) return {std::max(surveying, statistics + rebuilding), statistics + rebuilding};
  return {surveying, rebuilding};
}

int64_t default_cache_bytes(const Graph& graph, int64_t images) {
  // The early maps are the largest, and the quickest to compute again. This share of all the
  // layers' outputs is about enough for the later ones.
  constexpr int64_t kOneIn = 14;
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) {
    if (node.is_linear()) bytes += 4 * graph.shape(node.output()).size();
  }
  return std::max<int64_t>(700 << 20, bytes / kOneIn * images);
}

}  // namespace prune
