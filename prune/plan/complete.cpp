#include "prune/plan/complete.h"

#include "prune/surgery/resize.h"
#include "prune/survey/side_by_side.h"

namespace prune {
namespace {

std::vector<int> nodes_to_refit(const Plan& plan, const Rules& rules) {
  const Graph& graph = rules.original.graph;
  std::vector<int> nodes;
  std::vector<bool> disturbed(graph.values.size());
  const std::vector<bool> removed = removed_nodes(rules.original, plan.outline);
  const int head =
      plan.outline.input.known() ? head_of(graph) : static_cast<int>(graph.nodes.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    bool reached = removed[index] || std::any_of(node.inputs.begin(), node.inputs.end(),
                                                 [&](ValueId value) { return disturbed[value]; });
    if (is_refittable(graph, node) && !removed[index]) {
      const bool changed =
          plan.ranks[index].pieces() > 1 ||
          rules.original.groups.width_of(node.input(), plan.widths) < graph.shape(node.input()).c;
      const bool repairs =
          (index >= head || (reached && rules.recipe.refit == Refit::all)) && !rules.of(index).hold;
      if ((changed || repairs) && twins_of(graph, node).front() == index) nodes.push_back(index);
      reached = reached || changed;
    }
    for (const ValueId value : node.outputs) disturbed[value] = reached;
  }
  return nodes;
}

}  // namespace

Plan given_plan(const Original& original, const std::vector<Dial>& dials, const Outline& outline) {
  Plan plan = unchanged_plan(original);
  plan.outline = outline;
  for (const Dial& dial : dials) dial.method->size_in(plan, dial.place) = dial.choices.front().size;
  return plan;
}

Plan completed(Plan plan, const Survey& survey, const Recipe& recipe, const Original& original,
               Log& log) {
  for (const Curve& curve : survey.curves) curve.settle(plan);
  const KeptChannels everything = original.groups.everything();
  std::vector<std::string> notes(survey.dials.size());
  for (const Method::Scope scope : {Method::Scope::group, Method::Scope::layer}) {
    for_each_place(survey.dials, scope, {recipe, original, survey.statistics, everything},
                   [&](int index, const Basis& basis) {
                     const Dial& dial = survey.dials[index];
                     notes[index] = dial.method->refine(dial, basis, plan);
                   });
  }
  for (const std::string& note : notes) {
    if (!note.empty()) log.note(note);
  }
  plan.refitted = nodes_to_refit(plan, Rules(recipe, original));
  plan.relu_aware = recipe.relu_aware;
  for (size_t node = 0; node < plan.ranks.size(); ++node) {
    if (plan.ranks[node].pieces() > 1) plan.metrics[node] = survey.statistics[node].metric;
  }
  return plan;
}

}  // namespace prune
