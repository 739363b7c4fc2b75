#pragma once

#include <functional>
#include <set>

#include "proto/files.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

/// A model with its shapes and weights. `settle` is given the image's shape as the file declares
/// it, unknown if it is symbolic, and returns the one to use. `data_files` receives those of its
/// external data.
Graph read_model(const InputFile& file, const std::function<Shape(const Shape&)>& settle,
                 std::set<Path>* data_files = nullptr);

}  // namespace prune::onnx
