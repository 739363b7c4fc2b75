#pragma once
// A graph's nodes as those of a model. Private to proto/.

#include "proto/onnx/conversion.h"

namespace prune::onnx {

struct WrittenGraph {
  schema::ModelProto model;
  std::vector<Named> named;  ///< By value.
};

/// `operands` are those of `source`. With none, no node's source is used either.
WrittenGraph write_graph(const Graph& graph, schema::ModelProto source,
                         std::map<std::string, Operand> operands);

}  // namespace prune::onnx
