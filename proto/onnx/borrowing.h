#pragma once
// Private to proto/.

#include "proto/onnx/lender.h"
#include "proto/onnx/translation.h"

namespace prune::onnx {

/// Makes a Borrowed step of each of the node's outputs. `model` supplies the opsets. Throws
/// NotUnderstood unless the node gives floats of fixed shapes, from each image alone, and the same
/// each time.
void borrow(Translation& t, const Opaque& description, const schema::ModelProto& model,
            const Lender& lender);

}  // namespace prune::onnx
