#pragma once
// Resize and Upsample in every opset. Private to proto/.

#include "proto/onnx/constants.h"

namespace prune::onnx {

struct Resizing {
  Resize op;
  /// The tensor's axes that it takes for these. There may be no rows, and they are then -1.
  int rows;
  int columns;
};

/// For an input of these dimensions. Throws NotUnderstood.
Resizing resizing_of(const NodeProto& node, const Dims& dims, const Constants& constants,
                     int opset);

/// Of a constant whose last axes are resized, such as a table of positions.
Constant resized_constant(const Constant& tensor, const Resizing& resizing);

}  // namespace prune::onnx
