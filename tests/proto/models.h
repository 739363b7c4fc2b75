#pragma once

#include "proto/caffe/reader.h"
#include "runtime/graph/shapes.h"
#include "tests/support/files.h"

namespace prune::testing {

inline constexpr const char* kInputLayer =
    R"(layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 4 dim: 3 dim: 8 dim: 6 } } })";

/// The graph of a prototxt named net.prototxt, with shapes.
inline Graph parse_model(const std::string& text, caffe::Phase phase = caffe::Phase::test) {
  const TemporaryFolder folder;
  Warnings warnings;
  Graph graph = caffe::read_prototxt(folder.write("net.prototxt", text), phase, warnings);
  EXPECT_THAT(warnings, ::testing::IsEmpty());
  infer_shapes(graph);
  return graph;
}

/// A network of one layer, named "layer", on a 3x8x6 input.
inline Graph parse_layer(const std::string& type, const std::string& settings = "") {
  return parse_model(kInputLayer + (R"(layer { name: "layer" bottom: "data" top: "out" type: ")" +
                                    type + "\" " + settings + " }"));
}

inline std::vector<std::string> node_names(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) names.push_back(node.name);
  return names;
}

inline std::vector<float> values_of(const Tensor& tensor) {
  return {tensor.values().begin(), tensor.values().end()};
}

}  // namespace prune::testing
