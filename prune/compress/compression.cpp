#include "prune/compress/compression.h"

#include <fmt/core.h>

#include <cmath>

#include "prune/calibrate/activations.h"
#include "prune/calibrate/answers.h"
#include "prune/calibrate/evaluate.h"
#include "prune/plan/skeleton.h"
#include "prune/surgery/fold.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {

Compression::Compression(Recipe recipe, const Graph& graph)
    : recipe_(std::move(recipe)), subject_{graph, recipe_.fold ? folded(graph) : graph, {}, {}} {
  subject_.groups = find_channel_groups(original());
  subject_.freedom = resolve_freedom(recipe_, original(), subject_.groups);
  const Answers answers = answers_of(original());
  original().schedule({original().inputs.front()}, answers.values);
  if (recipe_.target && recipe_.target->kind == Target::Kind::max_drop &&
      !answers.is_classifier()) {
    refuse("{}: target.max_drop counts top-1, and the model is no classifier",
           recipe_.file.string());
  }
}

MemoryNeeds Compression::memory_needs(int images) const {
  MemoryNeeds needs =
      estimate_memory(recipe_, original(), subject_.groups, subject_.freedom, images);
  // A search keeps the survey while it rebuilds.
  if (recipe_.target && recipe_.target->kind == Target::Kind::max_drop)
    needs.rebuild = needs.survey += needs.rebuild;
  return needs;
}

void Compression::set_goal(const std::vector<double>& values, const Execution& execution,
                           Context& context) {
  if (!recipe_.target || !context.team->leads()) return;
  goal_.emplace(recipe_, subject_, execution, context);
  if (recipe_.target->kind != Target::Kind::max_drop)
    goal_->require_reachable(*std::max_element(values.begin(), values.end()));
}

std::vector<Design> Compression::design(const Calibration& calibration,
                                        const std::vector<double>& values) const {
  Designer designer(recipe_, subject_, goal(), calibration,
                    calibration.context.memory - memory_needs(calibration.images()).survey);
  std::vector<Design> designs;
  designs.reserve(values.size());
  for (const double value : values) designs.push_back(designer.design(value));
  return designs;
}

std::vector<Design> Compression::design(const Calibration& calibration,
                                        const std::vector<double>& values,
                                        Checkpoints& checkpoints) const {
  if (auto recalled = checkpoints.recall_designs()) return std::move(*recalled);
  std::vector<Design> designs = design(calibration, values);
  checkpoints.record_designs(designs);
  return designs;
}

Compressed Compression::build(const Calibration& calibration, const Design& design,
                              FitStore& store) const {
  return described(rebuild(calibration, original(), subject_.groups, design.blueprint, store,
                           calibration.context.memory - memory_needs(calibration.images()).rebuild),
                   calibration, design);
}

Compressed Compression::sketch(const Calibration& calibration, const Design& design) const {
  return described({skeleton(original(), subject_.groups, design.plan),
                    std::vector<std::optional<FitErrors>>(original().nodes.size())},
                   calibration, design);
}

Compressed Compression::fastest_within(const Calibration& calibration, double points,
                                       const std::vector<int>& images, FitStore& store) const {
  constexpr int kMostBuilds = 6;
  Context& context = calibration.context;
  Designer designer(recipe_, subject_, goal(), calibration,
                    context.memory - memory_needs(calibration.images()).survey);
  std::vector<double> bounds{
      1, goal_ ? goal_->best_reachable() : 1};  // One that passed, and one that did not.
  std::optional<Compressed> best;
  bool built = false;
  for (int attempt = 0; attempt < kMostBuilds; ++attempt) {
    context.team->broadcast(bounds);
    if (bounds[1] < 1.06 * bounds[0]) break;
    const double factor = std::min(std::sqrt(bounds[0] * bounds[1]), 2 * bounds[0]);
    Compressed candidate = build(calibration, designer.design(factor), store);
    built = true;
    const std::vector<Accuracy> both = evaluate({&original(), &candidate.graph}, calibration.source,
                                                images, calibration_batch(original()), context);
    const bool labelled = both[0].top1 && !is_near_chance(original(), both[0]);
    const double drop = labelled ? *both[0].top1 - *both[1].top1 : 100 - *both[1].agreement;
    context.console.note(fmt::format("At {:.2f}x it loses {:.2f} points of {} on {} images.",
                                     factor, drop, labelled ? "top-1" : "agreement",
                                     images.size()));
    bounds[drop <= points ? 0 : 1] = factor;
    if (drop <= points) best = std::move(candidate);
  }
  context.team->broadcast(bounds);
  if (bounds[0] > 1 && best) return std::move(*best);
  context.console.warn(
      built ? fmt::format(
                  "every compressed model lost more than {:g} points, so this one is only folded",
                  points)
            : "these methods and holds allow no faster model, so this one is only folded");
  Design unchanged{{{}, std::vector<Ranks>(original().nodes.size())}, {}};
  return described({original(), std::vector<std::optional<FitErrors>>(original().nodes.size())},
                   calibration, unchanged);
}

Compressed Compression::described(Rebuilt rebuilt, const Calibration& calibration,
                                  const Design& design) const {
  Compressed result{
      std::move(rebuilt.graph), recipe_, {}, design.expected_divergence, design.expected_factor};
  result.plan.target.reset();
  result.plan.images = calibration.images();
  result.plan.layers.clear();
  for (size_t index = 0; index < original().nodes.size(); ++index) {
    const Node& node = original().nodes[index];
    if (!node.is_linear() || !is_runnable(original(), node)) continue;
    const int group = subject_.groups.sole_group(node.output());
    const int keep = result.graph.shape(node.output()).c;
    const Ranks& ranks = design.plan.ranks[index];
    result.layers.push_back({node.name, original().shape(node.output()).c, keep, ranks,
                             group < 0 ? "" : subject_.groups.groups[group].held,
                             rebuilt.errors[index]});
    result.plan.layers.push_back({node.name, "", subject_.freedom.held[index], group < 0 ? 0 : keep,
                                  ranks.spatial, ranks.channel});
  }
  return result;
}

}  // namespace prune
