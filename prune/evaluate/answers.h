#pragma once

#include "prune/calibrate/views.h"
#include "prune/evaluate/output_kind.h"
#include "runtime/device.h"

namespace prune {

/// What a network answers.
struct Answers {
  std::vector<Answer> all;
  std::vector<ValueId> values;  ///< Of them all.
  /// The value whose channels an image's label refers to, or -1.
  ValueId classes = -1;

  /// The first that has this trait, or null.
  const Answer* with(bool Traits::* trait) const;
  bool any(bool Traits::* trait) const { return with(trait) != nullptr; }
  /// Null if labels refer to none.
  const Answer* classifying() const;
};

/// The values that leave the part of the network that can be run.
std::vector<ValueId> leaving_values(const Graph& graph);

Answers answers_of(const Graph& graph);

/// The first meaning that an output's numbers suit.
Meaning meaning_of(const Sampled& output);

/// The images as a network that takes a smaller input gets them. It refers to `images`.
ResizedImages inputs_for(const Graph& graph, const ImageSource& images, double zoom = 1);

/// `graph`, made to answer as `original` does, by `in_place_of`. One with anchors stays as it is.
Graph comparable_with(const Graph& original, Graph graph);

/// Writes a value's numbers for the first images, as Program::read does.
using ValueReader = std::function<void(ValueId, std::span<float>)>;
std::vector<float> read_answer(const ValueReader& read, const Graph& graph, const Answer& answer,
                               size_t images);

/// Of a program's first images.
std::vector<float> read_answer(Program& program, const Graph& graph, const Answer& answer,
                               size_t images);
void write_answer_gradient(Program& program, const Graph& graph, const Answer& answer,
                           std::span<const float> gradient);

}  // namespace prune
