#pragma once

// Our operators as ONNX nodes. Private to proto/.

#include "proto/onnx/conversion.h"

namespace prune::onnx {

/// The opset of a model that came from no ONNX file.
constexpr int kOwnOpset = 14;

/// Adds the nodes for `node`, the last of them made from `base`, which has its name and its output,
/// and returns that output's form. They suit the assembly's opset. The inputs have their channels
/// first, but for an operator that takes any form, or where `base` read them otherwise. A BatchNorm
/// takes in the `scale` after it, if there is one. Throws InputError for an operator that ONNX
/// lacks.
Form spell(const Graph& graph, const Node& node, const Node* scale,
           const std::vector<Named>& inputs, NodeProto base, Assembly& assembly);

}  // namespace prune::onnx
