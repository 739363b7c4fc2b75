#include "prune/surgery/pad.h"

#include "prune/surgery/narrow.h"

namespace prune {

Graph padded(const Graph& graph, int multiple) {
  const ChannelGroups groups = find_channel_groups(graph);
  KeptChannels kept = groups.everything();
  for (size_t group = 0; group < kept.size(); ++group) {
    const ChannelGroup& own = groups.groups[group];
    if (own.held.empty() && own.blocks == 1 && own.takes_more)
      kept[group].resize((kept[group].size() + multiple - 1) / multiple * multiple, -1);
  }
  return narrowed(graph, groups, kept);
}

}  // namespace prune
