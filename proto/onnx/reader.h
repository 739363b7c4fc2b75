#pragma once

#include <functional>
#include <set>

#include "proto/files.h"
#include "proto/onnx/lender.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

struct ReadOptions {
  /// Receives the files of its external data.
  std::set<Path>* data_files = nullptr;
  /// If it is set, it runs the nodes that we do not understand, where products come after them.
  Lender lender{};
  /// Whether there is data for the other inputs too. If not, what depends on them cannot be run.
  bool feeds_all_inputs = true;
  /// Receives the file's metadata before the input's shape is settled.
  std::map<std::string, std::string>* metadata = nullptr;
};

/// A model with its shapes and weights. `settle` is given the image's shape as the file declares
/// it, unknown if it is symbolic, and returns the one to use.
Graph read_model(const InputFile& file, const std::function<Shape(const Shape&)>& settle,
                 const ReadOptions& options = {});

}  // namespace prune::onnx
