#pragma once

// Writing a model in either format.

#include <string>
#include <vector>

#include "prune/setup/console.h"
#include "runtime/graph/graph.h"

namespace prune {

enum class Format { caffe, onnx };

/// By the extension.
Format format_of(const Path& model);

/// The names of all that save_model can write for this stem, the definition first, and then
/// `others`.
std::vector<std::string> model_files(Format format, const std::string& stem,
                                     std::vector<std::string> others);

/// Writes a graph in the format that it was read from: STEM.onnx, or else STEM.prototxt, its
/// weights, and STEM_train_val.prototxt if the original had such layers.
void save_model(const Graph& graph, Format format, const Path& stem, Console& console);

/// Writes it in the other format.
void save_converted(const Graph& graph, Format to, const Path& stem, Console& console);

}  // namespace prune
