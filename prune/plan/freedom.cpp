#include "prune/plan/freedom.h"

#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "prune/recipe/suggest.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

constexpr int kMaxChoices = 32;

/// Multiples of `round_to` below `limit`, thinned to a number that the planner can search.
std::vector<int> sizes_below(int limit, int round_to) {
  const int step = round_to * std::max(1, (limit / round_to + kMaxChoices - 1) / kMaxChoices);
  std::vector<int> sizes;
  for (int size = step; size < limit; size += step) sizes.push_back(size);
  return sizes;
}

/// No split, or a rank at which a matrix's two factors are smaller than it.
std::vector<int> paying_ranks(int64_t rows, int64_t columns, int round_to) {
  std::vector<int> ranks = sizes_below(
      static_cast<int>((rows * columns + rows + columns - 1) / (rows + columns)), round_to);
  ranks.insert(ranks.begin(), 0);
  return ranks;
}

/// For each node, the rule that governs it: its own name beats a pattern, and a later rule an
/// earlier.
std::vector<const LayerRule*> match_rules(const Recipe& recipe, const Graph& graph) {
  std::vector<const LayerRule*> rules(graph.nodes.size());
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.is_linear()) names.push_back(node.name);
  }
  for (const bool exact : {false, true}) {
    for (const LayerRule& rule : recipe.layers) {
      if (contains(names, rule.pattern) != exact) continue;
      bool matched = false;
      for (size_t i = 0; i < rules.size(); ++i) {
        const Node& node = graph.nodes[i];
        if (!node.is_linear() || (exact ? node.name != rule.pattern
                                        : fnmatch(rule.pattern.c_str(), node.name.c_str(), 0) != 0))
          continue;
        rules[i] = &rule;
        matched = true;
      }
      if (!matched)
        refuse("{}: '{}' matches no convolution or dense layer{}", rule.where, rule.pattern,
               suggestion(rule.pattern, names));
    }
  }
  return rules;
}

class Resolver {
 public:
  Resolver(const Recipe& recipe, const Graph& graph, const ChannelGroups& groups)
      : recipe_(recipe), graph_(graph), groups_(groups), fixed_by_(groups.groups.size()) {}

  Freedom run() && {
    for (const ChannelGroup& group : groups_.groups) {
      const bool open =
          recipe_.target && recipe_.methods.prune && group.held.empty() && is_priced(group);
      freedom_.widths.push_back(
          open ? sizes_below(group.width,
                             std::lcm(std::min(recipe_.round_to, group.width), group.blocks))
               : std::vector<int>{});
      freedom_.widths.back().push_back(group.width);
    }
    const std::vector<const LayerRule*> rules = match_rules(recipe_, graph_);
    for (size_t index = 0; index < rules.size(); ++index) {
      const LayerRule rule = rules[index] != nullptr ? *rules[index] : LayerRule{};
      const Node& node = graph_.nodes[index];
      naming(fmt::format("{}: layer '{}'", rule.where, node.name), [&] {
        fix_width(node, rule);
        freedom_.spatial.push_back(spatial_ranks(node, rule));
        freedom_.channel.push_back(channel_ranks(node, rule));
        freedom_.held.push_back(rule.hold);
      });
    }
    return std::move(freedom_);
  }

 private:
  bool is_priced(const Node& node) const {
    return node.is<Convolution>() ||
           (node.is<Dense>() && recipe_.target->kind != Target::Kind::macs);
  }

  bool is_priced(const ChannelGroup& group) const {
    const auto priced = [&](int index) { return is_priced(graph_.nodes[index]); };
    return std::any_of(group.producers.begin(), group.producers.end(), priced) ||
           std::any_of(group.readers.begin(), group.readers.end(), priced);
  }

  bool may_split(const Node& node, const LayerRule& rule) const {
    return recipe_.target && !rule.hold && is_priced(node) && is_splittable(graph_, node);
  }

  void fix_width(const Node& node, const LayerRule& rule) {
    const int full = graph_.shape(node.output()).c;
    const int keep = rule.hold ? full : recipe_.methods.prune ? rule.keep : 0;
    if (keep == 0) return;
    if (keep > full) refuse("it cannot keep {} of its {} channels", keep, full);
    if (keep < full && groups_.sole_group(node.output()) < 0)
      refuse("its channels belong to several layers; set their widths instead");
    for (const Segment& segment : groups_.segments[node.output()]) {
      const ChannelGroup& group = groups_.groups[segment.group];
      const int width = keep < full ? keep : group.width;
      if (width < group.width && !group.held.empty())
        refuse("its channels cannot be pruned: {}", group.held);
      if (width % group.blocks != 0)
        refuse("grouped convolutions need its width to be a multiple of {}", group.blocks);
      std::string& fixed_by = fixed_by_[segment.group];
      std::vector<int>& widths = freedom_.widths[segment.group];
      if (!fixed_by.empty() && widths[0] != width)
        refuse("it shares its channels with '{}', which keeps {}", fixed_by, widths[0]);
      fixed_by = node.name;
      widths = {width};
    }
  }

  std::vector<int> given_rank(const Node& node, const char* kind, int rank, int64_t full) const {
    if (!is_splittable(graph_, node))
      refuse("a layer with groups or shared weights cannot be split");
    if (rank > full) refuse("its {} rank can be at most {}, not {}", kind, full, rank);
    return {rank};
  }

  std::vector<int> spatial_ranks(const Node& node, const LayerRule& rule) const {
    if (!recipe_.methods.spatial || (rule.spatial == 0 && !may_split(node, rule))) return {0};
    const auto* op = node.as<Convolution>();
    if (!has_spatial_split(node)) {
      if (rule.spatial > 0)
        refuse("only a convolution larger than 1 in both directions has a spatial split");
      return {0};
    }
    const int64_t rows = int64_t{graph_.shape(node.input()).c} * op->window.y.size;
    const int64_t columns = int64_t{op->outputs} * op->window.x.size;
    if (rows * op->window.x.size > kMaxGramColumns) {
      if (rule.spatial > 0)
        refuse("its patches have over {} values, too many for a spatial split", kMaxGramColumns);
      return {0};
    }
    return rule.spatial > 0 ? given_rank(node, "spatial", rule.spatial, std::min(rows, columns))
                            : paying_ranks(rows, columns, recipe_.round_to);
  }

  std::vector<int> channel_ranks(const Node& node, const LayerRule& rule) const {
    if (!recipe_.methods.channel || (rule.channel == 0 && !may_split(node, rule))) return {0};
    const int outputs = graph_.shape(node.output()).c;
    if (rule.channel > 0) return given_rank(node, "channel", rule.channel, outputs);
    return paying_ranks(node.weight().size() / outputs, outputs, recipe_.round_to);
  }

  const Recipe& recipe_;
  const Graph& graph_;
  const ChannelGroups& groups_;
  std::vector<std::string> fixed_by_;
  Freedom freedom_;
};

std::vector<Choice> blank_choices(const std::vector<int>& sizes) {
  std::vector<Choice> choices;
  choices.reserve(sizes.size());
  for (const int size : sizes) choices.push_back({size, 0});
  return choices;
}

}  // namespace

Plan Freedom::first() const {
  Plan plan;
  for (const auto& sizes : widths) plan.widths.push_back(sizes.front());
  for (size_t node = 0; node < spatial.size(); ++node)
    plan.ranks.push_back({spatial[node].front(), channel[node].front()});
  return plan;
}

Freedom resolve_freedom(const Recipe& recipe, const Graph& graph, const ChannelGroups& groups) {
  return Resolver(recipe, graph, groups).run();
}

PlanningProblem blank_problem(const Freedom& freedom, const Graph& graph,
                              const ChannelGroups& groups, CostModel cost) {
  PlanningProblem problem{{}, {}, static_cast<int>(graph.nodes.size()), std::move(cost)};
  for (const auto& sizes : freedom.widths) problem.widths.push_back(blank_choices(sizes));
  for (int index = 0; index < problem.nodes; ++index) {
    const Node& node = graph.nodes[index];
    if (!is_runnable(graph, node)) continue;
    problem.layers.push_back({index, groups.segments[node.input()], groups.segments[node.output()],
                              blank_choices(freedom.spatial[index]),
                              blank_choices(freedom.channel[index])});
  }
  return problem;
}

}  // namespace prune
