#pragma once
// A model's nodes, in order, as a graph of ours. Private to proto/.

#include "proto/onnx/inputs.h"
#include "proto/onnx/reader.h"

namespace prune::onnx {

struct BuiltGraph {
  Graph graph;
  std::map<std::string, Operand> operands;  ///< Every name that stands for a value.
  std::set<int> taken;                      ///< The model's nodes that moved into the graph.
};

/// The first of `inputs` has this `shape`. The nodes that stay in `model` gain notes for the
/// writer.
BuiltGraph build_graph(schema::ModelProto& model, const std::vector<DeclaredInput>& inputs,
                       const Shape& shape, const ReadOptions& options);

}  // namespace prune::onnx
