#pragma once
// Raises a model to opset 13, the first with a scale for each channel. Private to proto/.

#include "proto/onnx/messages.h"

namespace prune::onnx {

constexpr int kInt8Opset = 13;

/// Whether a node of this opset would mean something else, so that it must be spelled anew.
bool changes_meaning(const NodeProto& node, int opset);

/// For a graph with no such node. It moves the attributes that have become inputs.
void respell_for_int8_opset(schema::GraphProto& graph);

}  // namespace prune::onnx
