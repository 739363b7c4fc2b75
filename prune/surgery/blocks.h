#pragma once

#include "runtime/graph/graph.h"

namespace prune {

/// A residual block, x + f(x), in which nothing else reads a value of f. Without it, whatever read
/// its output reads x.
struct Block {
  std::string name;
  std::string sum;  ///< The name of the node that adds.
  ValueId input;
  ValueId output;
  std::vector<int> nodes;  ///< f, the sum, and a ReLU after it that x has had already.
};

/// In order, and none within another. Found from the graph's structure, never from names.
std::vector<Block> find_blocks(const Graph& graph);

/// `graph` may have been narrowed or split since the block was found. Of neighbouring blocks, the
/// later must go first.
void remove_block(Graph& graph, const Block& block);

}  // namespace prune
