#include "prune/compress/compression.h"

#include <algorithm>

#include "prune/calibrate/answers.h"
#include "prune/compress/choose.h"
#include "prune/plan/cost_models.h"
#include "prune/surgery/fold.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"

namespace prune {

Compression::Compression(Recipe recipe, const Graph& graph)
    : recipe_(std::move(recipe)),
      original_(recipe_.fold ? folded(graph) : graph),
      groups_(find_channel_groups(original_)),
      freedom_(resolve_freedom(recipe_, original_, groups_)) {
  for (const Node& node : original_.nodes) require_runnable(original_, node);
  original_.schedule({original_.inputs.front()}, answers_of(original_).values);
  if (recipe_.target) require_reachable();
}

double Compression::budget() const {
  return static_cast<double>(costs_of(original_).conv_macs) / recipe_.target->macs;
}

void Compression::require_reachable() const {
  const auto macs = static_cast<double>(costs_of(original_).conv_macs);
  if (macs == 0)
    refuse("{}: target.macs counts convolutions, and the model has none", recipe_.file.string());
  const double least =
      plan_within(blank_problem(freedom_, original_, groups_, mac_costs(original_)), 0).cost;
  if (least <= budget()) return;
  refuse(
      "{}: the target of {:g}x fewer MACs is unreachable: the best reachable is {:.2f}x with these "
      "methods, holds and round_to: {}",
      recipe_.file.string(), recipe_.target->macs, macs / least, recipe_.round_to);
}

void Compression::merge_where_cheaper(Plan& plan, Console& console) const {
  for (size_t index = 0; index < plan.ranks.size(); ++index) {
    Ranks& ranks = plan.ranks[index];
    if (ranks.channel == 0) continue;
    const Node& node = original_.nodes[index];
    const Window window = linear_window(original_, node);
    const int64_t inputs = ranks.spatial > 0
                               ? ranks.spatial * window.x.size
                               : groups_.width_of(node.input(), plan.widths) * window.taps();
    if (!is_cheaper_merged(inputs, ranks.channel, groups_.width_of(node.output(), plan.widths)))
      continue;
    console.note(fmt::format(
        "{}: a channel split of rank {} would save nothing, so its two layers are merged",
        node.name, ranks.channel));
    ranks.channel = 0;
  }
}

std::vector<int> Compression::nodes_to_refit(const Plan& plan) const {
  std::vector<int> nodes;
  std::vector<bool> disturbed(original_.values.size());
  for (int index = 0; index < std::ssize(original_.nodes); ++index) {
    const Node& node = original_.nodes[index];
    bool reached = std::any_of(node.inputs.begin(), node.inputs.end(),
                               [&](ValueId value) { return disturbed[value]; });
    if (is_refittable(original_, node)) {
      const bool changed =
          plan.ranks[index].pieces() > 1 ||
          groups_.width_of(node.input(), plan.widths) < original_.shape(node.input()).c;
      if (changed || (reached && recipe_.refit == Refit::all && !freedom_.held[index]))
        nodes.push_back(index);
      reached = reached || changed;
    }
    for (const ValueId value : node.outputs) disturbed[value] = reached;
  }
  return nodes;
}

Blueprint Compression::design(const Calibration& calibration, int64_t cache_bytes) const {
  const Survey survey(calibration, original_, groups_, freedom_, recipe_.select);
  Plan plan = recipe_.target
                  ? Chooser(calibration, original_, groups_, freedom_, survey, cache_bytes)
                        .choose(mac_costs(original_), budget())
                        .plan
                  : freedom_.first();
  merge_where_cheaper(plan, calibration.context.console);
  // Machines that round differently must still build one network.
  Team& team = *calibration.context.team;
  team.broadcast(plan.widths);
  team.broadcast(plan.ranks);
  KeptChannels kept = survey.kept(plan.widths);
  for (std::vector<int>& channels : kept) team.broadcast(channels);
  return {kept, plan.ranks, nodes_to_refit(plan), recipe_.relu_aware};
}

Compressed Compression::run(const Calibration& calibration) const {
  const int images = static_cast<int>(calibration.fitted.size() + calibration.held_out.size());
  const MemoryNeeds needs = memory_needs(images);
  const int64_t memory = calibration.context.memory;
  const Blueprint blueprint = design(calibration, memory - needs.survey);
  Rebuilt rebuilt = rebuild(calibration, original_, groups_, blueprint, memory - needs.rebuild);
  Compressed result{std::move(rebuilt.graph), recipe_, {}};
  result.plan.target.reset();
  result.plan.images = images;
  result.plan.layers.clear();
  for (size_t index = 0; index < original_.nodes.size(); ++index) {
    const Node& node = original_.nodes[index];
    if (!node.is_linear() || !is_runnable(original_, node)) continue;
    const int group = groups_.sole_group(node.output());
    const int keep = result.graph.shape(node.output()).c;
    const Ranks& ranks = blueprint.ranks[index];
    result.layers.push_back({node.name, original_.shape(node.output()).c, keep, ranks,
                             group < 0 ? "" : groups_.groups[group].held, rebuilt.errors[index]});
    result.plan.layers.push_back(
        {node.name, "", freedom_.held[index], group < 0 ? 0 : keep, ranks.spatial, ranks.channel});
  }
  return result;
}

}  // namespace prune
