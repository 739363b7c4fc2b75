#include "prune/rebuild/int8.h"

#include "prune/rebuild/rebuild.h"
#include "prune/survey/levels.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Without VNNI, a processor adds two products of an unsigned byte and a weight in 16 bits, and
/// 2 · 255 · 64 just fits. Depthwise kernels widen first, if each channel has one filter.
int weight_levels(const Graph& graph, const Node& layer, const Int8& settings,
                  Processor processor) {
  constexpr int kSafeLevels = 64;
  const bool may_overflow = processor == Processor::any || processor == Processor::avx2;
  const bool is_safe = settings.weight_bits == 7 ||
                       (settings.weight_bits == 0 && !settings.symmetric && may_overflow);
  const bool widens =
      is_depthwise(graph, layer) && graph.shape(layer.output()).c == graph.shape(layer.input()).c;
  return is_safe && !widens ? kSafeLevels : kByteLevels;
}

}  // namespace

LevelSurvey Quantiser::survey(const Graph& graph, const std::vector<int>& layers) const {
  // On Arm, ONNX Runtime's fastest kernels take signed bytes.
  const bool is_signed =
      settings.symmetric || (processor == Processor::arm64 && placement == Placement::onnx_runtime);
  return survey_levels(calibration, graph, layers, {placement, settings.symmetric, is_signed},
                       temperature);
}

Graph Quantiser::rounded(const LevelSurvey& survey) const {
  constexpr double kMacsOfImages = 4e11;
  constexpr double kMacsOfVariants = 1.5e12;
  constexpr int64_t kFewestImages = 256;
  constexpr int64_t kMostHeldOut = 48;

  const Graph& floats = survey.graph;
  WithQuantisers start = with_quantisers(floats, survey.part, survey.levels);
  std::vector<int> levels(floats.nodes.size());
  for (const int index : survey.layers) {
    const Node& layer = floats.nodes[index];
    levels[index] = weight_levels(floats, layer, settings, processor);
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
