// Graphs are edited in every way at every node, written, and run in ONNX Runtime.

#include "proto/data/arrays.h"
#include "proto/onnx/reader.h"
#include "proto/onnx/writer.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_runtime.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

class OnnxWriter : public ::testing::Test {
 protected:
  void SetUp() override { REQUIRE_ONNX_RUNTIME(); }

  static Path file(const std::string& name) {
    return Path(PRUNE_SOURCE_DIR) / "tests/data/onnx" / name;
  }

  static Graph model(const std::string& name) {
    return onnx::read_model(file(name + ".onnx"), [](const Shape& declared) { return declared; });
  }

  /// The nodes from `first` on, and the outputs, take `now` in place of `was`.
  static void redirect(Graph& graph, size_t first, ValueId was, ValueId now) {
    for (size_t i = first; i < graph.nodes.size(); ++i)
      std::ranges::replace(graph.nodes[i].inputs, was, now);
    std::ranges::replace(graph.outputs, was, now);
  }

  /// With a new node at `index`, which stands between `value` and its readers.
  static Graph with_node(Graph graph, int index, ValueId value, const Operator& op) {
    Graph alone = graph_with_input(graph.shape(value));
    alone.append("new", op, {0});
    Node node = finished(alone).nodes[0];
    node.inputs = {value};
    node.outputs = {graph.add_value("new")};
    redirect(graph, index, value, node.output());
    graph.nodes.insert(graph.nodes.begin() + index, node);
    infer_shapes(graph);
    return graph;
  }

  /// Without the node, and without what only it read: its readers take `instead`.
  static Graph bypassed(Graph graph, int index, ValueId instead) {
    redirect(graph, index, graph.nodes[index].output(), instead);
    const std::vector<Node> all = graph.nodes;
    const std::vector<int> needed = graph.schedule(graph.inputs, graph.outputs);
    graph.nodes.clear();
    for (const int kept : needed) graph.nodes.push_back(all[kept]);
    return graph;
  }

  void add(const std::string& what, const Graph& graph) { cases_.emplace_back(what, graph); }

  void add_at_every_node(const std::function<void(const std::string&, const Graph&, int)>& edit) {
    for (const std::string name : {"mobile", "residual", "decoder"}) {
      const Graph graph = model(name);
      for (int index = 0; index < std::ssize(graph.nodes); ++index)
        edit(name + " at " + graph.nodes[index].name, graph, index);
    }
  }

  /// Against our oracle, or else against `expected`.
  void check(size_t fewest, const Tensor& images, const Tensor& expected = {}) const {
    ASSERT_GE(cases_.size(), fewest);
    std::vector<std::string> models;
    models.reserve(cases_.size());
    for (const auto& [what, graph] : cases_) models.push_back(onnx::rewritten_model(graph));
    const std::vector<Tensor> answers = answers_in_onnx_runtime(models, images);
    for (size_t i = 0; i < answers.size(); ++i) {
      const auto& [what, graph] = cases_[i];
      const std::vector<float> wanted =
          expected.has_values()
              ? std::vector(expected.values().begin(), expected.values().end())
              : reference_forward(graph, {images.values().begin(), images.values().end()},
                                  2)[graph.outputs.back()];
      ASSERT_EQ(answers[i].size(), wanted.size()) << what;
      EXPECT_LT(relative_error(answers[i].values(), wanted), 1e-4) << what;
    }
  }

  Tensor images_ = read_npy(file("images.npy"));
  std::vector<std::pair<std::string, Graph>> cases_;
};

TEST_F(OnnxWriter, WritesNewNodes) {
  add_at_every_node([&](const std::string& what, const Graph& graph, int index) {
    const ValueId value = graph.nodes[index].output();
    add("tanh in " + what, with_node(graph, index + 1, value, Activation{Activation::Kind::tanh}));
    add("convolution in " + what,
        with_node(graph, index + 1, value, Convolution{graph.shape(value).c, {}}));
  });
  check(80, images_);
}

TEST_F(OnnxWriter, FollowsRewiredInputsAndLeavesOutRemovedBranches) {
  add_at_every_node([&](const std::string& what, const Graph& graph, int index) {
    for (const ValueId input : graph.nodes[index].inputs) {
      if (graph.shape(input) == graph.shape(graph.nodes[index].output()))
        add(what, bypassed(graph, index, input));
    }
  });
  check(20, images_);
}

TEST_F(OnnxWriter, WritesAChangedOperatorAndNotItsSource) {
  add_at_every_node([&](const std::string& what, Graph graph, int index) {
    Node& node = graph.nodes[index];
    if (!node.is<Activation>() && !node.is<Eltwise>()) return;
    node.op = node.is<Eltwise>() ? Operator(Eltwise{Eltwise::Kind::max, {}})
                                 : Activation{Activation::Kind::relu, 0.3F};
    add(what, graph);
  });
  check(8, images_);
}

TEST_F(OnnxWriter, TakesAnotherInputSizeOrResizesItsInput) {
  for (const std::string name : {"mobile", "residual"}) {
    Graph graph = model(name);
    graph.values[graph.inputs[0]].shape = {3, 16, 16};
    add("resized " + name, with_node(graph, 0, graph.inputs[0], Resize{.size = {12, 12}}));
  }
  check(2, Tensor({2, 3, 16, 16}, random_values(2 * 3 * 16 * 16)));
}

TEST_F(OnnxWriter, RewiresNodesThatItDoesNotUnderstand) {
  const Graph graph = model("detector");
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (is_runnable(graph, node))
      add(node.name,
          with_node(graph, index + 1, node.output(), Activation{Activation::Kind::relu, 1}));
  }
  check(4, images_, read_npy(file("detector.npy")));
}

}  // namespace
}  // namespace prune::testing
