#pragma once

#include "prune/surgery/integer_part.h"
#include "prune/surgery/original.h"
#include "prune/surgery/tokens.h"

namespace prune {

/// What a plan decides for the network as a whole: its resolution, depth, precision and tokens.
struct Outline {
  Shape input{};               ///< The one that the layers get. Unknown for the original's.
  bool keeps_input = true;     ///< Whether the model shrinks the original's input to that itself.
  std::vector<int> removed{};  ///< Of the original's blocks, ascending.
  double zoom = 1;  ///< The layers get the middle of an image that is larger by this factor.
  std::vector<int> int8{};  ///< The original's layers that run in int8, ascending.
  bool symmetric = false;   ///< Whether their inputs are rounded to signed levels around zero.
  Placement placement = Placement::onnx_runtime;
  TokenCuts tokens{};

  bool operator==(const Outline&) const = default;
};

/// By node of the original: whether it is in a block that is removed.
std::vector<bool> removed_nodes(const Original& original, const Outline& outline);

/// What is read in place of `value`, once the blocks are gone.
ValueId stand_in_for(ValueId value, const Original& original, const Outline& outline);

/// The original at the outline's resolution, with all its blocks.
Graph at_resolution(const Original& original, const Outline& outline);

/// `graph`, which comes from the original, at the outline's resolution and without its blocks.
Graph outlined(Graph graph, const Original& original, const Outline& outline);

/// An outlined graph as it is written.
Graph as_written(Graph graph, const Original& original, const Outline& outline);

}  // namespace prune
