#pragma once

#include <map>

#include "prune/evaluate/output_kind.h"

namespace prune {

/// What a network answers.
struct Answers {
  /// Every value that leaves the part of the network that can be run; of a softmax, its input.
  std::vector<ValueId> values;
  std::map<ValueId, const OutputKind*> kinds;
  /// The scores that labels refer to, or -1. They have one position.
  ValueId classes = -1;
  bool guessed = false;  ///< Whether only their shape says that they are scores.

  const OutputKind& kind_of(ValueId value) const { return *kinds.at(value); }
  std::vector<ValueId> of_kind(const OutputKind& kind) const;
  bool is_classifier() const { return classes >= 0; }
};

Answers answers_of(const Graph& graph);

}  // namespace prune
