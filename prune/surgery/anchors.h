#pragma once

#include <map>

#include "runtime/graph/graph.h"

namespace prune {

/// A smaller map is the top left of the larger one. This follows which of its places remain through
/// the reshapes of a detector's head, and cuts the grids and anchors that are baked in down to
/// those.
class AnchorTracker {
 public:
  /// `after` is being made from `before`, a node at a time. It refers to both.
  AnchorTracker(const Graph& before, Graph& after) : before_(before), after_(after) {}

  /// Adapts a node whose inputs have their new shapes, and infers its own. Throws InputError.
  void adapt(int index);

 private:
  /// The old index of each new one.
  std::vector<int> kept(ValueId value, int axis) const;
  void adapt_rearrange(Node& node);
  void adapt_literal(Node& literal, ValueId beside);

  const Graph& before_;
  Graph& after_;
  std::map<std::pair<ValueId, int>, std::vector<int>> kept_;  ///< Unless they are the first ones.
};

}  // namespace prune
