#pragma once

// One ONNX node as our operators. Private to proto/.

#include <vector>

#include "proto/onnx/constants.h"
#include "proto/onnx/operands.h"

namespace prune::onnx {

struct Step {
  Operator op;
  std::vector<Tensor> parameters{};
};

struct Translation {
  /// Each reads the one before, or for a Split, the node's input. With none, the output is the
  /// input.
  std::vector<Step> steps;
  /// The output's, if they are neither our shape's at the input's rank, nor the input's.
  Dims dims{};
  bool swapped = false;  ///< Whether it reads its two operands in the other order.
};

/// `operands` are the node's inputs that are not constant. Throws NotUnderstood.
Translation translate(const NodeProto& node, const std::vector<Operand>& operands,
                      Constants& constants, int opset);

}  // namespace prune::onnx
