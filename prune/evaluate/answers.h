#pragma once

#include "prune/evaluate/output_kind.h"
#include "runtime/device.h"

namespace prune {

/// What a network answers.
struct Answers {
  std::vector<Answer> all;
  std::vector<ValueId> values;  ///< Of them all.
  /// The scores that labels refer to, or -1. They have one position.
  ValueId classes = -1;
  bool guessed = false;  ///< Whether only their shape says that they are scores.

  std::vector<ValueId> of_kind(const std::shared_ptr<const OutputKind>& kind) const;
  /// The first that answers at each place of a picture, or null.
  const Answer* pictured() const;
  bool is_classifier() const { return classes >= 0; }
};

/// The values that leave the part of the network that can be run.
std::vector<ValueId> leaving_values(const Graph& graph);

Answers answers_of(const Graph& graph);

/// Of a program's first images.
std::vector<float> read_answer(Program& program, const Graph& graph, const Answer& answer,
                               size_t images);
void write_answer_gradient(Program& program, const Graph& graph, const Answer& answer,
                           std::span<const float> gradient);

}  // namespace prune
