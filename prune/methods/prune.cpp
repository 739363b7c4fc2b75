// Channel pruning: a group loses channels, and the layers that read it are refitted to the rest.

#include <cmath>
#include <numeric>

#include "prune/methods/method.h"
#include "reconstruct/selection.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// What each channel adds to the outputs, which is what dropping it costs with no refit.
void add_separate_costs(const LayerStatistics& layer, const FloatMatrix& weight,
                        const std::vector<std::vector<int>>& columns, std::vector<double>& costs) {
  for (size_t channel = 0; channel < columns.size(); ++channel) {
    const std::vector<int>& at = columns[channel];
    const Matrix xx =
        layer.is_wide() ? covariance(layer.rows.columns_at(at)) : layer.moments.xx.block(at, at);
    const Matrix w(weight.rows_at(at));
    const Matrix outer = product(w, w, Transpose::right);
    for (size_t i = 0; i < xx.values().size(); ++i)
      costs[channel] += layer.importance * xx.values()[i] * outer.values()[i];
  }
}

SelectionProblem selection_problem(const Basis& basis, int group) {
  const auto& [given, graph, groups, blocks] = basis.original;
  SelectionProblem problem{{}, std::vector<double>(groups.groups[group].width)};
  for (const int index : groups.groups[group].readers) {
    const Node& node = graph.nodes[index];
    const LayerStatistics& layer = basis.statistics[index];
    std::vector<std::vector<int>> columns = groups.places(node.input(), group);
    for (auto& channels : columns)
      channels = with_taps(channels, linear_window(graph, node).taps());
    const FloatMatrix weight = layer.metric.weigh(affine_of(node).weight);
    if (layer.supports_refit()) {
      problem.readers.push_back(
          {&layer.moments.xx, layer.moments.count, Matrix(weight), std::move(columns)});
      problem.readers.back().weight.scale(std::sqrt(layer.importance));
    } else {
      add_separate_costs(layer, weight, columns, problem.separate_costs);
    }
  }
  return problem;
}

std::vector<int> magnitude_order(const Original& original, int group) {
  std::vector<double> norms(original.groups.groups[group].width);
  for (const int index : original.groups.groups[group].producers) {
    const Node& node = original.graph.nodes[index];
    const std::vector<Member>& members = original.groups.members[node.output()];
    const auto weights = node.weight().values();
    const size_t run =
        weights.size() / members.size() / (node.is<Deconvolution>() ? patch_size(node) : 1);
    for (size_t i = 0; i < weights.size(); ++i) {
      const Member& member = members[i / run % members.size()];
      if (member.group == group) norms[member.index] += std::abs(weights[i]);
    }
  }
  return ascending_order(norms);
}

Ranking ranking_of(const Basis& basis, int place) {
  const ChannelGroup& group = basis.original.groups.groups[place];
  const SelectionProblem problem = selection_problem(basis, place);
  const Selection selection = basis.recipe.select;
  Ranking ranking = selection == Selection::greedy
                        ? rank_greedily(problem)
                        : rank_in_order(problem, selection == Selection::lasso
                                                     ? lasso_order(problem)
                                                     : magnitude_order(basis.original, place));
  return group.blocks == 1 ? ranking : rank_in_order(problem, in_turns(ranking.order, group));
}

/// The group's readers take nothing from its other channels.
Graph reading_only(const Basis& basis, int group, std::vector<int> channels) {
  KeptChannels kept = basis.kept;
  kept[group] = std::move(channels);
  Graph graph = basis.original.graph;
  for (const int node : basis.original.groups.groups[group].readers) {
    const std::vector<int> inputs = basis.inputs_among(node, kept);
    const FloatMatrix narrow = basis.refitted(node, inputs);
    FloatMatrix weight(patch_size(graph.nodes[node]), narrow.columns());
    for (int i = 0; i < narrow.rows(); ++i)
      std::copy_n(narrow.row(i), narrow.columns(), weight.row(inputs[i]));
    graph = basis.with_weight(std::move(graph), node, std::move(weight));
  }
  return graph;
}

/// How many channels a rule leaves a layer in each of its parts. A single number is shared out in
/// proportion.
std::vector<int> kept_by_part(const LayerRule& rule, const std::vector<Segment>& parts,
                              const ChannelGroups& groups, int full) {
  if (!rule.keep_by_part.empty() && !rule.hold) {
    if (rule.keep_by_part.size() != parts.size())
      refuse("keep lists {} parts, and its channels have {}", rule.keep_by_part.size(),
             parts.size());
    return rule.keep_by_part;
  }
  const int keep = rule.hold ? full : rule.keep;
  if (keep > full) refuse("it cannot keep {} of its {} channels", keep, full);
  std::vector<int> kept;
  int64_t before = 0;
  for (const auto& [group, repeat] : parts) {
    const int64_t after = before + int64_t{groups.groups[group].width} * repeat;
    kept.push_back(static_cast<int>(after * keep / full - before * keep / full));
    before = after;
  }
  return kept;
}

/// By group: the width that a rule gives it, or 0.
std::vector<int> given_widths(const Rules& rules) {
  const ChannelGroups& groups = rules.original.groups;
  std::vector<int> widths(groups.groups.size());
  std::vector<std::string> given_by(widths.size());
  rules.for_each_node([&](int, const Node& node, const LayerRule& rule) {
    if (!rule.hold && !(rules.recipe.methods.prune && rule.sets_width())) return;
    const std::vector<Segment>& parts = groups.segments[node.output()];
    const std::vector<int> kept =
        kept_by_part(rule, parts, groups, rules.original.graph.shape(node.output()).c);
    for (size_t part = 0; part < parts.size(); ++part) {
      const auto& [place, repeat] = parts[part];
      const ChannelGroup& group = groups.groups[place];
      const int width = kept[part] / repeat;
      if (width < group.width && !group.held.empty())
        refuse("its channels cannot be pruned: {}", group.held);
      if (kept[part] % repeat != 0)
        refuse("its channels can only go {} at a time, so it cannot keep {}", repeat, kept[part]);
      if (width < 1 || width > group.width)
        refuse("a part of {} channels cannot keep {}", group.width * repeat, kept[part]);
      if (width % group.blocks != 0)
        refuse("grouped convolutions need its width to be a multiple of {}", group.blocks);
      if (widths[place] > 0 && widths[place] != width)
        refuse("it shares its channels with '{}', which keeps {}", given_by[place],
               widths[place] * repeat);
      given_by[place] = node.name;
      widths[place] = width;
    }
  });
  return widths;
}

std::vector<int> open_widths(const Rules& rules, const ChannelGroup& group) {
  const auto is_priced = [&](int index) {
    return rules.is_priced(rules.original.graph.nodes[index]);
  };
  // It is the number of filters that is rounded, and a head of attention has many.
  const int step = rules.recipe.round_to / std::gcd(rules.recipe.round_to, group.filters);
  std::vector<int> widths;
  if (rules.recipe.methods.prune && group.held.empty() &&
      (std::ranges::any_of(group.producers, is_priced) ||
       std::ranges::any_of(group.readers, is_priced)))
    widths = sizes_below(group.width, std::lcm(std::min(step, group.width), group.blocks));
  widths.push_back(group.width);
  return widths;
}

class PruneMethod final : public Method {
 public:
  std::string name() const override { return "prune"; }
  Scope scope() const override { return Scope::group; }

  std::vector<Dial> dials(const Rules& rules) const override {
    const std::vector<int> given = given_widths(rules);
    std::vector<Dial> dials;
    for (int place = 0; place < std::ssize(given); ++place) {
      const ChannelGroup& group = rules.original.groups.groups[place];
      const std::vector<int> widths =
          given[place] > 0 ? std::vector{given[place]} : open_widths(rules, group);
      const bool narrows = widths.front() < group.width;
      dials.push_back(
          {this, place, choices_of(widths), narrows ? group.readers : std::vector<int>(), narrows});
    }
    return dials;
  }

  Curve curve(const Dial& dial, Basis& basis) const override {
    const int group = dial.place;
    const Ranking ranking = ranking_of(basis, group);
    return {ranking.errors,
            [=](const Basis& full, int width) {
              return reading_only(full, group, ranking.kept(width));
            },
            [=](Plan& plan) { plan.kept[group] = ranking.kept(plan.widths[group]); }};
  }

  int& size_in(Plan& plan, int place) const override { return plan.widths[place]; }

  /// A local search, which is too slow to run for every plan that is considered.
  std::string refine(const Dial& dial, const Basis& basis, Plan& plan) const override {
    const ChannelGroup& group = basis.original.groups.groups[dial.place];
    if (basis.recipe.swaps && basis.recipe.select == Selection::greedy && group.blocks == 1 &&
        plan.widths[dial.place] < group.width)
      plan.kept[dial.place] =
          improve_by_swaps(selection_problem(basis, dial.place), plan.kept[dial.place]);
    return "";
  }
};

}  // namespace

const Method& prune_method() {
  static const PruneMethod kMethod;
  return kMethod;
}

}  // namespace prune
