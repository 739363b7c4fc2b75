// What any GPU must do when it runs as models are deployed: in halves, fused, and from a CUDA
// graph.

#include "tests/cuda/deployed_test.h"

#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {

Execution deployed_in(bool halves, int batch) {
  Execution execution{
      .batch = batch, .repeatable = false, .channels_last = true, .cuda_graph = true};
  if (halves) execution.use_halves();
  return execution;
}

double error_of_three_runs(Program& program, const Graph& graph, int batch) {
  double worst = 0;
  for (const uint64_t seed : {1, 2, 3}) {
    const std::vector<float> input = random_values(batch * graph.shape(0).size(), seed);
    program.write(0, input);
    program.run();
    const auto expected = reference_forward(graph, input, batch);
    for (const ValueId output : graph.outputs)
      worst = std::max(worst,
                       relative_error(read_value(program, graph, output, batch), expected[output]));
  }
  return worst;
}

namespace {

/// Half keeps 11 bits of each value, and these networks are a few layers deep.
constexpr double kHalfTolerance = 1e-2;

double error_on(Device& device, const Graph& graph, const Execution& execution) {
  return error_of_three_runs(*device.compile(graph, {graph.inputs, graph.outputs, execution}),
                             graph, execution.batch);
}

Execution unmeasured_halves() {
  Execution execution = deployed_in(true, 3);
  execution.repeatable = true;
  return execution;
}

}  // namespace

TEST_P(DeployedTest, AResidualNetworkMatchesTheOracleInHalvesAndInFloats) {
  const Graph graph = residual_blocks({8, 6, 6}, 2);
  EXPECT_LT(error_on(*device_, graph, deployed_in(false, 2)), GetParam().tolerance);
  const double error = error_on(*device_, graph, deployed_in(true, 2));
  EXPECT_LT(error, kHalfTolerance);
  EXPECT_GT(error, 1e-5) << "it did not round to half";
}

TEST_P(DeployedTest, EveryActivationIsRightAfterAConvolution) {
  const Activation capped{Activation::Kind::ramp, 0, {.low = 0, .high = 0.5}};
  for (const Operator& op :
       std::vector<Operator>{Activation{}, capped, Function{Function::Kind::swish},
                             Activation{Activation::Kind::hard_swish}}) {
    for (const bool bias : {true, false}) {
      const Graph graph = chain({8, 5, 5}, {Convolution{12, Window::square(3), 1, bias}, op});
      const auto program =
          device_->compile(graph, {graph.inputs, graph.outputs, deployed_in(true, 2)});
      EXPECT_LT(error_of_three_runs(*program, graph, 2), kHalfTolerance) << type_name(op);
      EXPECT_EQ(program->algorithm_of(1), Program::kFused);
    }
  }
}

TEST_P(DeployedTest, ANetworkWithSiluMatchesTheOracle) {
  const Function silu{Function::Kind::swish};
  const Graph graph = chain({3, 12, 12}, {Convolution{16, Window::square(3, 2, 1)}, silu,
                                          Convolution{16, Window::square(3, 1, 1), 16}, silu,
                                          Pooling{Pooling::Kind::max, Window::square(3, 1, 1)},
                                          Convolution{20, Window::square(1)}, silu, Dense{4}});
  EXPECT_LT(error_on(*device_, graph, deployed_in(true, 2)), kHalfTolerance);
}

TEST_P(DeployedTest, ANetworkWithAttentionMatchesTheOracle) {
  Graph graph = graph_with_input({3, 6, 8});
  std::vector<ValueId> parts;
  for (const char* name : {"queries", "keys", "values"})
    parts.push_back(graph.append(name, Convolution{4, Window::square(1)}, {0}));
  graph.append("head", Dense{4}, {graph.append("attention", Attention{0.3F}, parts)});
  graph = finished(std::move(graph));
  EXPECT_LT(error_on(*device_, graph, deployed_in(true, 2)), kHalfTolerance);
  EXPECT_LT(error_on(*device_, graph, deployed_in(false, 2)), GetParam().tolerance);
}

TEST_P(DeployedTest, UnevenPadsRunInCudnn) {
  Window window = Window::square(3, 2);
  window.y.extra_pad = window.x.extra_pad = 1;
  const Graph graph = chain({8, 8, 8}, {Convolution{8, window}});
  for (const Execution& execution : {Execution{}, deployed_in(true, 1)}) {
    const auto program = device_->compile(graph, {graph.inputs, graph.outputs, execution});
    EXPECT_LT(error_of_three_runs(*program, graph, 1),
              execution.halves ? kHalfTolerance : GetParam().tolerance);
    EXPECT_NE(program->algorithm_of(0), "im2col");
  }
}

TEST_P(DeployedTest, EveryLayerTakesHalvesOrIsGivenFloats) {
  std::vector<Operator> operators = unusual_operators();
  operators.insert(operators.end(),
                   {Dense{5}, Softmax{}, Pooling{Pooling::Kind::average, {}, true}});
  for (const Operator& op : operators) {
    const Graph graph = chain({3, 5, 5}, {Convolution{6, Window::square(3, 1, 1)}, op, Dense{4}});
    EXPECT_LT(error_on(*device_, graph, unmeasured_halves()), kHalfTolerance) << type_name(op);
  }
}

TEST_P(DeployedTest, EveryLayerIsRightWhereItsChannelsFillPacks) {
  for (const Operator& op : unusual_operators()) {
    const Graph graph = chain({24, 5, 5}, {op});
    for (const bool halves : {true, false}) {
      Execution execution = deployed_in(halves, 2);
      execution.repeatable = true;
      EXPECT_LT(error_on(*device_, graph, execution),
                halves ? kHalfTolerance : GetParam().tolerance)
          << type_name(op);
    }
  }
}

TEST_P(DeployedTest, EveryAlgorithmIsRightInHalves) {
  const Graph graph = chain({8, 6, 6}, {Convolution{8, Window::square(3)}, Activation{}});
  Execution execution = unmeasured_halves();
  for (const Algorithm& algorithm : device_->algorithms(graph, graph.nodes[0], execution)) {
    execution.algorithm = algorithm.name;
    EXPECT_LT(error_on(*device_, graph, execution), kHalfTolerance) << algorithm.name;
  }
}

TEST_P(DeployedTest, AGraphOutlivesTheGrowthOfTheWorkspace) {
  Execution execution = deployed_in(false, 1);
  execution.algorithm = "im2col";
  const Graph small = chain({4, 5, 5}, {Convolution{4, Window::square(3)}});
  const auto program = device_->compile(small, {small.inputs, small.outputs, execution});
  program->run();
  error_on(*device_, chain({8, 9, 9}, {Convolution{8, Window::square(3)}}), execution);
  EXPECT_LT(error_of_three_runs(*program, small, 1), GetParam().tolerance);
}

}  // namespace prune::testing
