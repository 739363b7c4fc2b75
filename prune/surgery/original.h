#pragma once

#include "prune/surgery/blocks.h"
#include "prune/surgery/groups.h"

namespace prune {

/// The network that is to be compressed.
struct Original {
  Graph given;  ///< As the user gave it. Speed and size are measured against this.
  Graph graph;  ///< As the methods see it, with BatchNorm folded. A plan's nodes are this one's.
  ChannelGroups groups;
  std::vector<Block> blocks{};
};

Original original_of(const Graph& given, bool fold);

}  // namespace prune
