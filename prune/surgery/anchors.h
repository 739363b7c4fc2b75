#pragma once

#include <map>

#include "runtime/graph/graph.h"

namespace prune {

/// A smaller map is the top left of the larger one. This follows which of its places remain through
/// the reshapes of a detector's head, and cuts the grids and anchors that are baked in down to
/// those.
class AnchorTracker {
 public:
  /// `after` is being made from `before`, a node at a time. It refers to both. A transformer's
  /// smaller map is the bottom right instead, since the masks of shifted windows are there.
  AnchorTracker(const Graph& before, Graph& after, bool is_transformer = false)
      : before_(before), after_(after), is_transformer_(is_transformer) {}

  /// Adapts a node whose inputs have their new shapes, and infers its own. Throws InputError.
  void adapt(int index);

  // For a graph that loses channels, and not rows and columns.
  /// `remaining` is ascending.
  void keep_channels(ValueId value, std::vector<int> remaining);
  void adapt_to_cut(int index);

  /// For a node that cannot be run, and reads a changed value: what ties it or a later one to the
  /// old shape. Empty if nothing does.
  std::string tie_in_tail(const Node& reader) const;
  /// Call it last. Throws InputError if the file reshapes a changed value in a way that cannot
  /// follow.
  void adapt_forms();

 private:
  /// The old index of each new one.
  std::vector<int> kept(ValueId value, int axis) const;
  void adapt_rearrange(Node& node);
  void adapt_literal(Node& literal, ValueId beside);

  const Graph& before_;
  Graph& after_;
  bool is_transformer_;
  std::map<std::pair<ValueId, int>, std::vector<int>> kept_;  ///< Unless they are at the edge.
};

}  // namespace prune
