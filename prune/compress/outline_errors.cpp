#include "prune/compress/outline_errors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "prune/rebuild/rebuild.h"
#include "prune/rebuild/shortcuts.h"
#include "prune/surgery/resize.h"
#include "prune/survey/levels.h"
#include "runtime/graph/costs.h"

namespace prune {
namespace {

/// From the highest, to the first that is cheap enough with no other method.
///
/// A classifier expects objects of a certain size in pixels (Touvron et al., arXiv 1906.06423), so
/// a zoom can win back more than the edges were worth. The best zoom grows as the resolution falls.
std::vector<LowerResolution> resolution_errors(const Job& job, const Prices& prices, double factor,
                                               Judge& judge, Log& log) {
  constexpr double kZoomStep = 0.125;
  constexpr double kWorthwhile = 0.97;
  const Graph& graph = job.original.graph;
  const Shape& full = graph.shape(graph.inputs.front());
  const std::vector<Dial> dials = at_rest(job.dials);
  const bool may_zoom =
      job.outlines.may_zoom && job.calibration->most_variants > 1 && answers_of(graph).classes >= 0;
  std::vector<LowerResolution> resolutions;
  for (const Shape& input : job.outlines.inputs) {
    resolutions.push_back({input, 0});
    if (plan_in({input}, {}, job.original, dials, prices, 0).expected_factor >= factor) break;
  }
  Stage stage(log, "Resolution", static_cast<double>(resolutions.size()));
  double zoom = 1;
  for (LowerResolution& resolution : resolutions) {
    const Graph network = resized(graph, resolution.input);
    const auto error_at = [&](double tried) {
      return judge.divergence_before_refit(network, tried);
    };
    resolution.error = error_at(zoom);
    // At most half of what the resolution has lost.
    if (may_zoom && std::pow(zoom + kZoomStep, 2) * resolution.input.h <= full.h) {
      if (const double error = error_at(zoom + kZoomStep); error < kWorthwhile * resolution.error) {
        zoom += kZoomStep;
        resolution.error = error;
      }
    }
    resolution.zoom = zoom;
    stage.advance();
  }
  return resolutions;
}

/// The layers after a block, as far as the next that makes up for a shortcut.
std::vector<int> neighbours_of(const Block& block, const Graph& graph) {
  constexpr size_t kMostLayers = 4;
  std::vector<int> nodes;
  for (int index = block.nodes.back() + 1; index < std::ssize(graph.nodes); ++index) {
    if (!is_refittable(graph, graph.nodes[index]) || graph.shares_parameters(graph.nodes[index]))
      continue;
    nodes.push_back(index);
    if (nodes.size() == kMostLayers || !shortcuts_of(graph, index).empty()) break;
  }
  return nodes;
}

/// A block is scored once its neighbours are refitted, which often changes the order of blocks
/// (Wang and Wu, arXiv 2202.07861). Where that would take long, it is done for those that look best
/// without, and the others are taken to gain as little by it as any of those.
std::vector<double> block_errors(const Job& job, double temperature, Context& context) {
  constexpr double kMostMacs = 1e12;
  constexpr int64_t kImages = 64;
  const Original& original = job.original;
  const std::vector<int>& blocks = job.outlines.blocks;
  const int64_t cache_bytes = job.survey_cache / 2;
  Calibration few = job.calibration->with_fewer(kImages, kImages / 4);
  few.most_variants = std::min(few.most_variants, 2);
  const int64_t refits =
      std::min(std::ssize(blocks),
               std::max<int64_t>(images_within(kMostMacs, original.graph) / kImages / 4, 2));
  std::optional<Probe> probe;
  const auto divergence = [&](const Graph& graph, int block) {
    return context.agreed([&] {
      if (!probe)
        probe.emplace(few, original.graph,
                      probed_images(*job.calibration,
                                    std::min(kImages / 2, std::ssize(job.calibration->held_out))),
                      temperature, cache_bytes);
      return usable(probe->divergence(graph, original.blocks[block].nodes.front()));
    });
  };
  Stage stage(context.log, "Depth", static_cast<double>(std::ssize(blocks) + 6 * refits));
  const int64_t macs = costs_of(original.graph).macs();
  std::vector<double> errors;
  std::vector<std::pair<double, size_t>> order;
  for (const int block : blocks) {
    const Graph without = outlined(original.graph, original, {.removed = {block}});
    errors.push_back(divergence(without, block));
    order.emplace_back(errors.back() / static_cast<double>(macs - costs_of(without).macs()),
                       order.size());
    stage.advance();
  }
  std::ranges::sort(order);
  double most_left = 0;
  for (const auto& [rate, k] : std::span(order).first(refits)) {
    Plan plan = unchanged_plan(original);
    plan.outline.removed = {blocks[k]};
    plan.refitted = neighbours_of(original.blocks[blocks[k]], original.graph);
    plan.relu_aware = false;
    FitStore none;
    const double left =
        divergence(rebuild(few, original, plan, none, cache_bytes).graph, blocks[k]) / errors[k];
    errors[k] *= std::min(left, 1.0);
    most_left = std::clamp(left, most_left, 1.0);
    stage.advance(6);
  }
  for (const auto& [rate, k] : std::span(order).subspan(refits)) errors[k] *= most_left;
  return errors;
}

}  // namespace

OutlineErrors outline_errors(const Job& job, const Prices& prices, double factor,
                             double temperature, std::optional<Judge>& judge, Context& context) {
  const auto& [given, inputs, blocks, may_zoom, int8, fixes_size, may_spare] = job.outlines;
  OutlineErrors errors{given};
  if (!inputs.empty()) {
    const auto measure = [&] {
      std::vector<std::pair<double, double>> found;
      for (const auto& [input, error, zoom] :
           resolution_errors(job, prices, factor, *judge, context.log))
        found.emplace_back(error, zoom);
      return found;
    };
    for (const auto& [error, zoom] : context.agreed(measure))
      errors.resolutions.push_back({inputs[errors.resolutions.size()], error, zoom});
  }
  if (!blocks.empty()) {
    for (const double error : block_errors(job, temperature, context))
      errors.blocks.emplace_back(blocks[errors.blocks.size()], error);
  }
  if (!int8.empty() && context.agreed([&] { return static_cast<bool>(prices.int8_cost); })) {
    std::vector<int> layers;
    std::ranges::merge(given.int8, int8, std::back_inserter(layers));
    const LevelSurvey survey = survey_levels(*job.calibration, job.original.graph, layers,
                                             {given.placement, given.symmetric}, temperature);
    context.once([&] {
      errors.precisions = precisions_of(job.original, job.outlines, prices, survey.errors);
      if (!Judge::goes_by_detections(job)) return;
      errors.judged_for_rounding =
          judge->divergence(with_quantisers(survey.graph, survey.part, survey.levels).graph) /
          usable(std::reduce(survey.errors.begin(), survey.errors.end()));
    });
  }
  return errors;
}

}  // namespace prune
