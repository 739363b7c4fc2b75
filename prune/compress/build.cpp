#include "prune/compress/build.h"

#include <algorithm>
#include <set>

#include "prune/rebuild/int8.h"
#include "prune/survey/weighting.h"
#include "runtime/graph/costs.h"

namespace prune {
namespace {

Quantiser quantiser_of(const Job& job, const Calibration& calibration) {
  return {calibration,
          job.outlines.given.placement,
          job.recipe.int8,
          job.recipe.deployment.processor,
          softening_temperature(calibration, job.original.graph),
          job.rebuild_cache};
}

/// The layers that are better left in floats: those that ruin the accuracy, if the recipe did not
/// name them, and if they have little of the work. They include the `earlier` ones.
std::vector<int> spared_layers(const LevelSurvey& survey, const std::vector<int>& earlier,
                               const Job& job, const Graph& graph) {
  constexpr int64_t kLeastShareOfRest = 6;
  const Graph& original = job.original.graph;
  std::set<int> spared(earlier.begin(), earlier.end());
  for (const int layer : job.outlines.may_spare) {
    for (const int piece : pieces_in(graph, original, {layer})) {
      if (!contains(survey.ruinous_layers, graph.nodes[piece].output())) continue;
      std::ranges::copy(twins_of(original, original.nodes[layer]),
                        std::inserter(spared, spared.end()));
    }
  }
  int64_t macs = 0;
  for (const int piece : pieces_in(graph, original, {spared.begin(), spared.end()}))
    macs += costs_of(graph, graph.nodes[piece]).macs();
  if (kLeastShareOfRest * macs > costs_of(graph).macs() - macs) return earlier;
  return {spared.begin(), spared.end()};
}

}  // namespace

Rebuilt in_floats(const Job& job, const Plan& plan, Effort effort, FitStore& store) {
  Rebuilt rebuilt = rebuild(job.fitting(effort), job.original, plan, store, job.rebuild_cache);
  if (job.outlines.fixes_size) rebuilt.graph.has_open_size = false;
  return rebuilt;
}

Rebuilt rounded(const Job& job, const Plan& plan, Effort effort, Rebuilt rebuilt) {
  if (plan.outline.int8.empty()) return rebuilt;
  const Graph& floats = rebuilt.unrounded.emplace(std::move(rebuilt.graph));
  const Calibration calibration = job.fitting(effort);
  const Quantiser quantiser = quantiser_of(job, calibration);
  LevelSurvey survey =
      quantiser.survey(floats, pieces_in(floats, job.original.graph, plan.outline.int8));
  // Each round may uncover a value that the last one's hid.
  constexpr int kMostRounds = 3;
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<int> spared = spared_layers(survey, rebuilt.spared, job, floats);
    if (spared == rebuilt.spared) break;
    rebuilt.spared = std::move(spared);
    std::vector<int> rest;
    std::ranges::set_difference(plan.outline.int8, rebuilt.spared, std::back_inserter(rest));
    survey = quantiser.survey(floats, pieces_in(floats, job.original.graph, rest));
  }
  rebuilt.graph = quantiser.rounded(survey);
  return rebuilt;
}

Rebuilt with_fewer_tokens(Rebuilt rebuilt, const TokenCuts& cuts) {
  if (cuts == TokenCuts{}) return rebuilt;
  if (!rebuilt.unrounded) rebuilt.unrounded = rebuilt.graph;
  rebuilt.graph = with_fewer_tokens(rebuilt.unmerged.emplace(std::move(rebuilt.graph)), cuts);
  return rebuilt;
}

Graph rounded_again(const Job& job, const Graph& quantised, Graph trained) {
  const Calibration calibration = job.fitting(job.recipe.effort);
  return quantiser_of(job, calibration).rounded_again(quantised, std::move(trained));
}

}  // namespace prune
