#pragma once
// The nodes that merge a list of tokens. They are products and comparisons of fixed shapes, with no
// index that depends on the image, so every runtime has them.

#include "prune/surgery/attention.h"

namespace prune {

/// Appends nodes to a graph, and names them after a stem.
class Appender {
 public:
  Appender(Graph& graph, std::string stem) : graph_(graph), stem_(std::move(stem)) {}

  const Shape& shape(ValueId value) const { return graph_.shape(value); }
  ValueId operator()(Operator op, std::vector<ValueId> inputs);
  /// With two axes exchanged.
  ValueId turned(ValueId value, int axis = kRows, int other = kColumns);
  /// The first `count` along an axis.
  ValueId first(ValueId value, int axis, int count);

 private:
  Graph& graph_;
  std::string stem_;
};

/// A list of K tokens that was made of N.
struct Merged {
  ValueId tokens = -1;
  ValueId joins = -1;      ///< K by N: 1 where the column's token went into the row's.
  ValueId sizes = -1;      ///< 1 by K: how many of the original's tokens each stands for.
  ValueId log_sizes = -1;  ///< What attention adds to a key's scores, to count it so many times.
};

/// Merges the tokens of a block's sum down to `count`. `earlier` made those tokens, unless they are
/// the original's. The `leading` ones, such as the class token, stay as they are.
Merged merge_tokens(Appender& add, const AttentionBlock& block, const Merged* earlier, int leading,
                    int count);

/// A list as long as it was before a merge, in which each token has the value of the one it joined.
ValueId unmerge_tokens(Appender& add, ValueId list, const Merged& merged);

}  // namespace prune
