#pragma once

// Our operators as ONNX nodes. Private to proto/.

#include "proto/onnx/assembly.h"

namespace prune::onnx {

/// The opset of a model that came from no ONNX file.
constexpr int kOwnOpset = 14;

/// Adds the nodes for `node`, the last of them made from `base`, which has its name and its output.
/// They suit the assembly's opset. `rank` is the inputs'. Throws InputError for an
/// operator that ONNX lacks.
void spell(const Graph& graph, const Node& node, const std::vector<std::string>& inputs, int rank,
           NodeProto base, Assembly& assembly);

/// A BatchNorm, and the Scale after it if there is one.
void spell_batch_norm(const Node& norm, const Node* scale, const std::string& input, NodeProto base,
                      Assembly& assembly);

}  // namespace prune::onnx
