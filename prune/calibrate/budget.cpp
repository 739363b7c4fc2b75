#include "prune/calibrate/budget.h"

#include "prune/calibrate/activations.h"
#include "prune/calibrate/side_by_side.h"
#include "prune/calibrate/survey.h"
#include "runtime/graph/costs.h"

namespace prune {

MemoryNeeds estimate_memory(const Recipe& recipe, const Graph& graph, const ChannelGroups& groups,
                            const Freedom& freedom, int images) {
  constexpr int64_t kProgramAndLibraries = 100 << 20;
  constexpr int64_t kRowsInFlight = 4096;
  const std::vector<int> surveyed = nodes_to_survey(freedom, groups);
  const Costs costs = costs_of(graph);
  const int64_t batch = calibration_batch(graph);
  int64_t largest_value = 0;
  int64_t all_values = 0;
  int64_t metrics = 0;
  int64_t statistics = 0;
  int64_t selecting = 0;
  int64_t fitting = 0;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    largest_value = std::max(largest_value, graph.shape(node.output()).size());
    all_values += graph.shape(node.output()).size();
    const bool split = freedom.spatial[index].back() > 0 || freedom.channel[index].back() > 0;
    const bool is_surveyed = contains(surveyed, index);
    if (!is_refittable(graph, node) || !(split || is_surveyed || recipe.refit == Refit::all))
      continue;
    const int64_t d = patch_size(node);
    const int64_t n = graph.shape(node.output()).c;
    if (recipe.weighted && n <= kMaxMetricWidth) metrics += 8 * 4 * n * n;
    const bool wide = d > kMaxGramColumns;
    const int64_t rows =
        std::min(reservoir_rows(d + n), images * graph.shape(node.output()).area());
    const int64_t square = 8 * (wide ? std::min<int64_t>(rows, kMaxGramColumns) * rows : d * d);
    const int64_t weight = (wide ? 4 : 8) * d * n;
    if (is_surveyed) {
      statistics += (wide ? 4 * rows * d : square + 4 * std::min(rows, kRowsInFlight) * d) +
                    4 * batch * graph.shape(node.input()).size();
      if (split)
        statistics += 4 * (2 * d * n + n * n + (freedom.spatial[index].back() > 0 ? d * d / 9 : 0));
      selecting = std::max(
          selecting, (2 * square + 4 * weight) * (d <= kSmallLayerInputs ? layers_at_once() : 1));
    }
    fitting = std::max(fitting, 7 * square / 2 + 4 * weight + 4 * rows * (d + 3 * n) +
                                    8 * std::min(rows, kRowsInFlight) * d);
  }
  // The original, the compressed copy of its convolutions, and a program's packed copy of those.
  const int64_t base = kProgramAndLibraries + 4 * (costs.parameters + 2 * costs.conv_parameters) +
                       batch * largest_value * 4 * 8;
  const int64_t gradients =
      recipe.weighted ? 4 * (2 * gradient_batch(graph) * all_values + costs.conv_parameters) : 0;
  return {base + metrics + std::max(gradients, statistics + selecting), base + metrics + fitting};
}

}  // namespace prune
