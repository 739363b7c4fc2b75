#pragma once
// Private to proto/.

#include "proto/onnx/messages.h"

namespace prune::onnx {

/// Replaces each call of one of the model's own functions by the function's nodes. Throws
/// InputError if that makes more than `most_nodes`.
void inline_functions(schema::ModelProto& model, int most_nodes);

}  // namespace prune::onnx
