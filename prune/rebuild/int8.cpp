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

/// `start`, with these layers of `reference` rounded so as to follow that.
Graph with_rounded_weights(const Quantiser& quantiser, const Graph& reference,
                           const std::vector<int>& layers, WithQuantisers start) {
  constexpr double kMacsOfImages = 4e11;
  constexpr double kMacsOfVariants = 1.5e12;
  constexpr int64_t kFewestImages = 256;
  constexpr int64_t kMostHeldOut = 48;

  std::vector<int> levels(reference.nodes.size());
  for (const int index : layers) {
    const Node& layer = reference.nodes[index];
    levels[index] = weight_levels(reference, layer, quantiser.settings, quantiser.processor);
    if (!is_refittable(reference, layer))
      round_unfitted(start.graph, start.graph.nodes[start.graph.producer(layer.output())],
                     levels[index]);
  }
  const Calibration few =
      quantiser.calibration
          .with_fewer(std::max(kFewestImages, images_within(kMacsOfImages, reference)),
                      kMostHeldOut)
          .with_variants_within(kMacsOfVariants, reference);
  Graph result = refit_quantised(few, reference, std::move(start), levels, quantiser.cache_bytes);
  round_biases(result);
  return result;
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
  return with_rounded_weights(*this, survey.graph, survey.layers,
                              with_quantisers(survey.graph, survey.part, survey.levels));
}

Graph Quantiser::rounded_again(const Graph& quantised, Graph trained) const {
  std::vector<int> layers;
  for (int index = 0; index < std::ssize(quantised.nodes); ++index) {
    if (!quantised.nodes[index].is_int8()) continue;
    layers.push_back(index);
    trained.nodes[index].parameters[0].scales.clear();
  }
  return with_rounded_weights(*this, trained, layers,
                              {trained, first_indices(static_cast<int>(trained.values.size()))});
}

}  // namespace prune
