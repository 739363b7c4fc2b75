// Every operator against the oracle, under every algorithm.

#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

/// Follows a convolution, so that `op` meets its layout, with a part-filled block of channels.
Graph after_convolution(const Operator& op) {
  return chain({5, 7, 9}, {Convolution{19, Window::square(3, 1, 1)}, op});
}

TEST_P(DeviceTest, ConvolvesWithEveryAlgorithmThatAcceptsTheLayer) {
  struct Case {
    const char* name;
    Shape input;
    Convolution op;
  };
  const Case cases[] = {
      {"3x3", {16, 8, 8}, {32, Window::square(3, 1, 1)}},
      {"odd widths", {13, 7, 9}, {21, Window::square(3, 1, 1)}},
      {"colour image", {3, 15, 15}, {10, Window::square(7, 2, 3)}},
      {"grey image", {1, 6, 6}, {1, Window::square(3)}},
      {"1x1", {17, 5, 5}, {9, {}}},
      {"strided 1x1", {17, 6, 7}, {9, Window::square(1, 2)}},
      {"padded 1x1", {8, 3, 3}, {8, Window::square(1, 1, 1)}},
      {"vertical", {11, 8, 7}, {7, {{3, 2, 1}, {}}}},
      {"horizontal", {11, 7, 8}, {7, {{}, {3, 2, 1}}}},
      {"even kernel, leftover input", {6, 9, 8}, {5, Window::square(2, 3)}},
      {"dilated", {9, 11, 10}, {6, {{3, 1, 2, 2}, {3, 2, 1, 3}}}},
      {"dilated past the input", {9, 5, 6}, {6, {{3, 1, 4, 4}, {3, 2, 12, 12}}}},
      {"pad beyond the kernel", {4, 4, 4}, {5, Window::square(3, 1, 5)}},
      {"kernel beyond the input", {20, 1, 1}, {20, Window::square(3, 1, 1)}},
      {"groups of whole blocks", {32, 5, 5}, {32, Window::square(3, 1, 1), 2}},
      {"groups of half blocks", {16, 5, 5}, {48, Window::square(3), 2}},
      {"odd groups", {9, 5, 5}, {15, Window::square(3, 1, 1), 3}},
      {"depthwise", {19, 7, 7}, {19, Window::square(3, 2, 1), 19}},
      {"depthwise on an image", {3, 7, 7}, {6, Window::square(3), 3}},
      {"no bias", {7, 5, 5}, {9, Window::square(3), 1, false}},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(test.name);
    const Graph graph = chain(test.input, {test.op});
    EXPECT_TRUE(always_matches_oracle(graph));
    EXPECT_TRUE(always_matches_oracle(chain(test.input, {test.op, Activation{}})));
    int accepting = 0;
    Execution execution = GetParam().adjusted({.repeatable = false});
    for (const Algorithm& algorithm : device_->algorithms(graph, graph.nodes[0], execution)) {
      execution.algorithm = algorithm.name;
      const auto program = device_->compile(graph, {graph.inputs, graph.outputs, execution});
      EXPECT_EQ(program->algorithm_of(0) == algorithm.name, algorithm.refusal.empty())
          << algorithm.name;
      if (!algorithm.refusal.empty()) continue;
      // Some are offered only for this shape, and so are not among algorithm_names().
      EXPECT_TRUE(matches_oracle(graph, execution));
      ++accepting;
    }
    EXPECT_GT(accepting, 0);
  }
}

TEST_P(DeviceTest, Pools) {
  for (const auto kind : {Pooling::Kind::max, Pooling::Kind::average}) {
    for (const Window& window :
         {Window::square(2, 2), Window::square(3, 2), Window::square(3, 2, 1),
          Window::square(2, 2, 1), Window{{4, 3, 2}, {2, 1, 0}}}) {
      EXPECT_TRUE(always_matches_oracle(after_convolution(Pooling{kind, window})));
      EXPECT_TRUE(always_matches_oracle(after_convolution(Pooling{kind, window, false, false})));
    }
    EXPECT_TRUE(always_matches_oracle(after_convolution(Pooling{kind, {}, true})));
  }
}

TEST_P(DeviceTest, RunsEveryOtherOperatorOfOneInput) {
  const std::vector<Operator> operators{Dense{7},
                                        Dense{7, false},
                                        Activation{},
                                        Activation{Activation::Kind::relu, 0.1F},
                                        Activation{Activation::Kind::sigmoid},
                                        Activation{Activation::Kind::tanh},
                                        PRelu{},
                                        PRelu{true},
                                        BatchNorm{0.1F},
                                        Scale{},
                                        Scale{true},
                                        Lrn{5, 0.5F, 0.75F, 2},
                                        Lrn{3, 0.5F, 0.6F},
                                        Lrn{3, 2, 0.75F, 1, false},
                                        Dropout{},
                                        Flatten{},
                                        Softmax{}};
  for (const Operator& op : operators) {
    EXPECT_TRUE(always_matches_oracle(chain({19, 4, 3}, {op})));
    EXPECT_TRUE(always_matches_oracle(after_convolution(op)));
  }
}

TEST_P(DeviceTest, ResamplesClampsAndPadsUnevenly) {
  for (const Operator& op : unusual_operators())
    EXPECT_TRUE(always_matches_oracle(after_convolution(op)));
  EXPECT_TRUE(
      always_matches_oracle(after_convolution(Deconvolution{19, Window::square(4, 2), 19})));
}

TEST_P(DeviceTest, RunsTheOperatorsOfTensors) {
  for (const auto& [name, graph] : tensor_operator_graphs())
    EXPECT_TRUE(always_matches_oracle(graph)) << name;
}

TEST_P(DeviceTest, FusesASpelledActivationOnlyIfItIsThatFunction) {
  const auto ramp = [](Ramp settings) { return Activation{Activation::Kind::ramp, 0, settings}; };
  for (const auto& [factor, highest, fuses] :
       {std::tuple{0.5F, INFINITY, true}, {0.51F, INFINITY, false}, {0.5F, 100.0F, false}}) {
    Graph graph = chain({3, 4, 5}, {Convolution{19, {}}, ramp({std::sqrt(0.5F)}),
                                    Function{Function::Kind::erf}, ramp({1, 1})});
    const ValueId half = graph.append("half", ramp({.slope = factor, .high = highest}), {1});
    graph.append("gelu", Eltwise{Eltwise::Kind::product, {}}, {half, graph.outputs[0]});
    graph = finished(graph);
    EXPECT_TRUE(always_matches_oracle(graph));
    const auto algorithm = [&] {
      return device_->compile(graph, {graph.inputs, graph.outputs})->algorithm_of(5);
    };
    EXPECT_EQ(algorithm() == Program::kFused, fuses);
    graph.outputs.push_back(half);
    EXPECT_EQ(algorithm(), "");
  }
}

TEST_P(DeviceTest, JoinsBranches) {
  const std::vector<Operator> joins{Eltwise{}, Eltwise{Eltwise::Kind::sum, {0.5F, -2, 3}},
                                    Eltwise{Eltwise::Kind::product, {}},
                                    Eltwise{Eltwise::Kind::max, {}}, Concat{}};
  for (const Operator& join : joins) {
    for (const int width : {3, 13, 16}) {
      Graph graph = graph_with_input({width, 5, 4});
      const ValueId a = graph.append("a", Convolution{width, Window::square(3, 1, 1)}, {0});
      const ValueId b = graph.append("b", Convolution{width, {}}, {0});
      const ValueId joined = graph.append("join", join, {a, 0, b});
      EXPECT_TRUE(always_matches_oracle(finished(graph)));
      graph.append("relu", Activation{}, {joined});
      EXPECT_TRUE(always_matches_oracle(finished(graph)));
    }
  }
}

TEST_P(DeviceTest, SoftmaxSurvivesLargeScores) {
  Graph graph = chain({10, 1, 1}, {Scale{true}, Softmax{}});
  graph.nodes[0].parameters[0].tensor = Tensor({10}, 1000.0F);
  EXPECT_TRUE(always_matches_oracle(graph));
}

TEST_P(DeviceTest, RunsLayersLargeEnoughToBeThreaded) {
  const Graph graph =
      chain({3, 33, 31}, {Convolution{21, Window::square(3, 1, 1)}, PRelu{}, Lrn{}, Scale{true},
                          Softmax{}, Pooling{Pooling::Kind::max, Window::square(3, 2)},
                          Convolution{9, Window::square(3)}, Dense{4}});
  EXPECT_TRUE(always_matches_oracle(graph));
}

TEST_P(DeviceTest, RunsRandomGraphs) {
  const std::vector<std::string> algorithms = algorithm_names();
  EXPECT_TRUE(rc::check([&] {
    const auto seed = *rc::gen::resize(100, rc::gen::arbitrary<uint32_t>());
    Graph graph = random_graph(seed);
    // Some inner values too, so that they must outlive the buffers around them.
    for (const Node& node : graph.nodes) {
      if (!graph.is_output(node.output()) &&
          (graph.consumers(node.output()).empty() || *rc::gen::element(0, 0, 1) == 1))
        graph.outputs.push_back(node.output());
    }
    for (const std::string& algorithm : algorithms) {
      const auto result = matches_oracle(
          graph, {*rc::gen::element(1, 2, 3), algorithm, *rc::gen::element(true, true, false)});
      if (!result) RC_FAIL(result.message());
    }
  }));
}

}  // namespace
}  // namespace prune::testing
