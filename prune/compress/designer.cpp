#include "prune/compress/designer.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Those that are surveyed, and those whose ranks are given.
std::vector<int> nodes_to_weigh(const Subject& subject) {
  std::vector<int> nodes = nodes_to_survey(subject.freedom, subject.groups);
  for (int node = 0; node < std::ssize(subject.original.nodes); ++node) {
    if (subject.freedom.spatial[node].back() + subject.freedom.channel[node].back() > 0 &&
        !contains(nodes, node))
      nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

Designer::Designer(const Recipe& recipe, const Subject& subject, const Goal* goal,
                   const Calibration& calibration, int64_t cache_bytes)
    : recipe_(recipe),
      subject_(subject),
      goal_(goal),
      context_(calibration.context),
      temperature_(recipe.weighted || recipe.target
                       ? softening_temperature(calibration, subject.original)
                       : 1),
      sensitivities_(measure_sensitivities(
          calibration, subject.original,
          recipe.weighted ? nodes_to_weigh(subject) : std::vector<int>(), temperature_)),
      survey_(calibration, subject.original, subject.groups, subject.freedom, recipe.select,
              sensitivities_) {
  if (goal == nullptr) return;
  const Progress progress(context_.console, "Curves", 1);
  chooser_.emplace(calibration, subject.original, subject.groups, subject.freedom, survey_,
                   temperature_, cache_bytes);
}

Design Designer::design(double factor) {
  const Progress progress(context_.console, "Plan", 1);
  Design design{subject_.freedom.first(), {}};
  if (chooser_) {
    const Planned planned = goal_->meet(*chooser_, factor);
    design = {planned.plan, {}, planned.error, goal_->factor_of(planned)};
  }
  Plan& plan = design.plan;
  Team& team = *context_.team;
  team.broadcast(plan.widths);
  team.broadcast(plan.ranks);
  merge_where_cheaper(plan);
  const bool swaps = team.leads() && recipe_.swaps && recipe_.select == Selection::greedy;
  design.blueprint = {swaps ? survey_.kept_after_swaps(plan.widths) : survey_.kept(plan.widths),
                      plan.ranks, nodes_to_refit(plan), recipe_.relu_aware};
  for (std::vector<int>& channels : design.blueprint.kept) team.broadcast(channels);
  for (size_t node = 0; node < plan.ranks.size(); ++node)
    design.blueprint.metrics.push_back(plan.ranks[node].pieces() > 1 ? sensitivities_[node].metric
                                                                     : Metric());
  return design;
}

void Designer::merge_where_cheaper(Plan& plan) const {
  for (size_t index = 0; index < plan.ranks.size(); ++index) {
    Ranks& ranks = plan.ranks[index];
    if (ranks.channel == 0) continue;
    const Node& node = subject_.original.nodes[index];
    const Window window = linear_window(subject_.original, node);
    const int64_t inputs =
        ranks.spatial > 0 ? ranks.spatial * window.x.size
                          : subject_.groups.width_of(node.input(), plan.widths) * window.taps();
    if (!is_cheaper_merged(inputs, ranks.channel,
                           subject_.groups.width_of(node.output(), plan.widths)))
      continue;
    context_.console.note(fmt::format(
        "{}: a channel split of rank {} would save nothing, so its two layers are merged",
        node.name, ranks.channel));
    ranks.channel = 0;
  }
}

std::vector<int> Designer::nodes_to_refit(const Plan& plan) const {
  const Graph& graph = subject_.original;
  std::vector<int> nodes;
  std::vector<bool> disturbed(graph.values.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    bool reached = std::any_of(node.inputs.begin(), node.inputs.end(),
                               [&](ValueId value) { return disturbed[value]; });
    if (is_refittable(graph, node)) {
      const bool changed =
          plan.ranks[index].pieces() > 1 ||
          subject_.groups.width_of(node.input(), plan.widths) < graph.shape(node.input()).c;
      const bool repairs = reached && recipe_.refit == Refit::all && !subject_.freedom.held[index];
      if ((changed || repairs) && twins_of(graph, node).front() == index) nodes.push_back(index);
      reached = reached || changed;
    }
    for (const ValueId value : node.outputs) disturbed[value] = reached;
  }
  return nodes;
}

}  // namespace prune
