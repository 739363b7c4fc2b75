#include "prune/plan/skeleton.h"

#include <algorithm>

#include "prune/surgery/narrow.h"
#include "runtime/graph/parameters.h"

namespace prune {

Graph skeleton(const Graph& graph, const ChannelGroups& groups, const Plan& plan) {
  KeptChannels kept = groups.everything();
  for (size_t group = 0; group < kept.size(); ++group) {
    kept[group] = in_turns(kept[group], groups.groups[group]);
    kept[group].resize(plan.widths[group]);
    std::sort(kept[group].begin(), kept[group].end());
  }
  Graph result = narrowed(graph, groups, kept);
  for (int node = static_cast<int>(plan.ranks.size()) - 1; node >= 0; --node)
    split_layer(result, node, plan.ranks[node]);
  randomise_parameters(result, 1);
  return result;
}

}  // namespace prune
