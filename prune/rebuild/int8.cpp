#include "prune/rebuild/int8.h"

#include "prune/rebuild/rebuild.h"
#include "prune/survey/levels.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Without VNNI, a processor adds two products of an unsigned byte and a weight in 16 bits, and
/// 2 · 255 · 64 just fits. Depthwise kernels widen first.
int weight_levels(const Graph& graph, const Node& layer, const Int8& settings) {
  constexpr int kSafeLevels = 64;
  const bool is_safe =
      settings.weight_bits == 7 || (settings.weight_bits == 0 && !settings.symmetric);
  return is_safe && !is_depthwise(graph, layer) ? kSafeLevels : kByteLevels;
}

}  // namespace

Graph quantised(const Calibration& calibration, Graph graph, const std::vector<int>& layers,
                const Int8& settings, double temperature, int64_t cache_bytes) {
  constexpr double kMacsOfImages = 4e11;
  constexpr double kMacsOfVariants = 1.5e12;
  constexpr int64_t kFewestImages = 256;
  constexpr int64_t kMostHeldOut = 48;
  const LevelSurvey survey =
      survey_levels(calibration, std::move(graph), layers, settings.symmetric, temperature);
  const Graph& floats = survey.graph;
  WithQuantisers start = with_quantisers(floats, survey.part, survey.levels);
  std::vector<int> levels(floats.nodes.size());
  for (const int index : survey.layers) {
    const Node& layer = floats.nodes[index];
    levels[index] = weight_levels(floats, layer, settings);
    if (!is_refittable(floats, layer))
      round_unfitted(start.graph, start.graph.nodes[start.graph.producer(layer.output())],
                     levels[index]);
  }
  const Calibration few =
      calibration
          .with_fewer(std::max(kFewestImages, images_within(kMacsOfImages, floats)), kMostHeldOut)
          .with_variants_within(kMacsOfVariants, floats);
  Graph result = refit_quantised(few, floats, std::move(start), levels, cache_bytes);
  round_biases(result);
  return result;
}

}  // namespace prune
