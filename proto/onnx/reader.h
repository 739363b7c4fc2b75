#pragma once

#include <functional>

#include "proto/files.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

/// A model with its shapes and weights. `settle` is given the image's shape as the file declares
/// it, unknown if it is symbolic, and returns the one to use.
Graph read_model(const InputFile& file, const std::function<Shape(const Shape&)>& settle);

}  // namespace prune::onnx
