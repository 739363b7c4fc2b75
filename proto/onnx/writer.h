#pragma once

#include <optional>
#include <string>

#include "proto/files.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

/// The metadata by which Ultralytics' loaders size their images. It follows the input.
constexpr const char* kImageSizeKey = "imgsz";
/// So does what this says of whether the size is symbolic.
constexpr const char* kExportKey = "args";

/// The bytes of a graph that was read from ONNX, after any surgery. Its inputs, outputs, opset and
/// metadata come back as they were, and so does every node that surgery left alone. Nodes may have
/// been added, removed, changed or rewired. An output keeps its name, whichever value now gives it.
std::string rewritten_model(const Graph& graph);

/// The bytes of a graph from anywhere, with a symbolic batch. Throws InputError, naming the layer,
/// for one that ONNX cannot express.
std::string exported_model(const Graph& graph);

/// The same, for timing one layer as it runs inside an int8 network: what is quantised on its way
/// in or out is given as bytes, with the channels last.
std::string exported_int8_layer(const Graph& graph);

/// Of a graph that was read from ONNX. Empty if it can be written once it is quantised.
std::string obstacle_to_int8(const Graph& graph);

/// What protobuf can hold in one file.
constexpr int64_t kMaxFileBytes = INT32_MAX;

/// Rewrites a graph from ONNX, and exports any other. If it is over `most_bytes`, its weights go to
/// a second file, whose name is this one's with ".data" added.
void save_model(const Graph& graph, const Path& file, int64_t most_bytes = kMaxFileBytes);

/// The size of those files together.
int64_t saved_bytes(const Graph& graph);

/// The dimensions of the rewritten model's inputs at this batch. None if it fixes another, or if
/// one is unknown.
std::optional<std::vector<Dims>> input_dimensions(const Graph& graph, int batch);

}  // namespace prune::onnx
