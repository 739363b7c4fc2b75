#pragma once

#include <string>

#include "runtime/graph/graph.h"

namespace prune::onnx {

/// The bytes of a graph that was read from ONNX, after any surgery. Its inputs, outputs, opset and
/// metadata come back as they were, and so does every node that surgery left alone. Nodes may have
/// been added, removed, changed or rewired. An output keeps its name, whichever value now gives it.
std::string rewritten_model(const Graph& graph);

/// The bytes of a graph from anywhere, with a symbolic batch. Throws InputError, naming the layer,
/// for one that ONNX cannot express.
std::string exported_model(const Graph& graph);

}  // namespace prune::onnx
