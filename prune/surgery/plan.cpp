#include "prune/surgery/plan.h"

#include <algorithm>

#include "prune/surgery/narrow.h"
#include "prune/surgery/quantise.h"
#include "runtime/graph/parameters.h"

namespace prune {

Plan unchanged_plan(const Original& original) {
  const size_t nodes = original.graph.nodes.size();
  Plan plan{
      {}, std::vector<Ranks>(nodes), original.groups.everything(), {}, std::vector<Metric>(nodes)};
  for (const ChannelGroup& group : original.groups.groups) plan.widths.push_back(group.width);
  return plan;
}

bool has_sizes_of(const Plan& plan, const Plan& other) {
  return plan.outline == other.outline && plan.widths == other.widths && plan.ranks == other.ranks;
}

bool changes_layers(const Plan& plan, const Original& original) {
  Plan unchanged = unchanged_plan(original);
  unchanged.outline = plan.outline;
  return !has_sizes_of(plan, unchanged);
}

Graph narrowed_and_split(const Original& original, const Plan& plan) {
  const ChannelGroups& groups = original.groups;
  KeptChannels kept = groups.everything();
  for (size_t group = 0; group < kept.size(); ++group) {
    kept[group] = in_turns(kept[group], groups.groups[group]);
    kept[group].resize(plan.widths[group]);
    std::sort(kept[group].begin(), kept[group].end());
  }
  Graph result = narrowed(original.graph, groups, kept);
  for (int node = static_cast<int>(plan.ranks.size()) - 1; node >= 0; --node)
    split_layer(result, node, plan.ranks[node]);
  return result;
}

Graph skeleton(const Original& original, const Plan& plan) {
  Graph result = narrowed_and_split(original, plan);
  randomise_parameters(result, 1);
  const Outline& outline = plan.outline;
  result = as_written(outlined(std::move(result), original, outline), original, outline);
  if (!outline.int8.empty())
    result = quantised_for_timing(result, pieces_in(result, original.graph, outline.int8),
                                  outline.placement, outline.symmetric);
  return with_fewer_tokens(result, outline.tokens);
}

}  // namespace prune
