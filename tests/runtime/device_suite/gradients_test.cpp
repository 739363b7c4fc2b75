// Backward passes against finite differences of the oracle.

#include <cmath>
#include <numeric>

#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

double dot(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            std::multiplies<double>());
}

/// Compares `gradient` with the slope of `loss` along seeded directions of `values`. A direction
/// may cross a kink of a ReLU or a maximum, so the best of a few counts; a wrong gradient fits
/// none.
::testing::AssertionResult has_slope(std::span<const float> gradient, std::span<float> values,
                                     const std::function<double()>& loss, double tolerance) {
  const std::vector<float> centre(values.begin(), values.end());
  int fitting = 0;
  for (int trial = 0; trial < 8 && fitting < 2; ++trial) {
    const float step = trial % 2 == 0 ? 1e-3F : 2e-4F;
    const std::vector<float> direction = random_values(std::ssize(values), 50 + trial);
    const auto loss_at = [&](float distance) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = centre[i] + distance * direction[i];
      return loss();
    };
    const double ahead = loss_at(step);
    const double behind = loss_at(-step);
    const double here = loss_at(0);
    const double claimed = step * dot(gradient, direction);
    // A kink close by spoils only one side.
    const double error =
        std::min({std::abs((ahead - behind) / 2 - claimed), std::abs(ahead - here - claimed),
                  std::abs(here - behind - claimed)}) /
        step;
    fitting += error <= (0.01 + tolerance) * std::sqrt(dot(gradient, gradient)) + 2e-3 ? 1 : 0;
  }
  return ::testing::AssertionResult(fitting == 2) << "the gradient is not the slope";
}

void expect_gradients(Device& device, Graph graph, const Execution& execution, double tolerance) {
  const ValueId output = graph.outputs[0];
  std::vector<float> input = random_values(execution.batch * graph.shape(0).size());
  const std::vector<float> seed = random_values(execution.batch * graph.shape(output).size(), 3);
  const auto program = device.compile(graph, {{0}, {output}, execution, {{output}, {0}, true}});
  program->write(0, input);
  program->run();
  program->write_gradient(output, seed);
  program->timed_backward(2);  // A second pass must not add to the first.
  const auto loss = [&] {
    return dot(reference_forward(graph, input, execution.batch)[output], seed);
  };
  std::vector<float> gradient(input.size());
  program->read_gradient(0, gradient);
  EXPECT_TRUE(has_slope(gradient, input, loss, tolerance)) << ", for the input";
  for (const int index : graph.schedule({0}, {output})) {
    Node& node = graph.nodes[index];
    for (int k = 0; node.learns() && k < std::ssize(node.parameters); ++k) {
      EXPECT_TRUE(has_slope(program->parameter_gradient(index, k),
                            node.parameters[k].tensor.mutable_values(), loss, tolerance))
          << ", for parameter " << k << " of " << node.name;
    }
  }
}

TEST_P(DeviceTest, EveryAlgorithmGoesBackward) {
  const std::vector<std::pair<Shape, Convolution>> cases{
      {{5, 5, 4}, {17, Window::square(3, 1, 1)}},
      {{3, 7, 6}, {4, Window::square(3, 2, 1)}},
      {{17, 3, 3}, {5, {}}},
      {{4, 5, 6}, {6, {{3, 1, 2, 2}, {1, 2}}, 2, false}},
      {{9, 4, 4}, {9, Window::square(3, 1, 1), 9}}};
  for (const auto& [input, op] : cases) {
    const Graph graph = chain(input, {op});
    for (const Direction direction : {Direction::backward_data, Direction::backward_filter}) {
      for (const Algorithm& algorithm :
           device_->algorithms(graph, graph.nodes[0], GetParam().adjusted({2}), direction)) {
        if (!algorithm.refusal.empty()) continue;
        SCOPED_TRACE(to_string(input) + " " + algorithm.name);
        Execution execution = GetParam().adjusted({2, algorithm.name});
        execution.repeatable = false;
        expect_gradients(*device_, graph, execution, GetParam().tolerance);
      }
    }
  }
}

TEST_P(DeviceTest, EveryOtherOperatorGoesBackward) {
  for (const Operator& op : std::vector<Operator>{
           Dense{3}, Activation{}, Activation{Activation::Kind::relu, 0.3F},
           Activation{Activation::Kind::sigmoid}, Activation{Activation::Kind::tanh}, PRelu{},
           PRelu{true}, BatchNorm{}, Scale{}, Scale{true}, Lrn{3, 2}, Lrn{3, 2, 0.6F, 1, false},
           Dropout{}, Flatten{}, Softmax{}, Pooling{Pooling::Kind::max, Window::square(3, 2, 1)},
           Pooling{Pooling::Kind::average, Window::square(3, 2, 1)},
           Pooling{Pooling::Kind::average, {}, true}}) {
    SCOPED_TRACE(type_name(op));
    expect_gradients(*device_, chain({2, 4, 3}, {Convolution{17, {}}, op}),
                     GetParam().adjusted({2}), GetParam().tolerance);
    expect_gradients(*device_, chain({3, 4, 3}, {op}), GetParam().adjusted({1}),
                     GetParam().tolerance);
  }
}

TEST_P(DeviceTest, TheOperatorsOfTensorsGoBackward) {
  for (const auto& [name, graph] : tensor_operator_graphs()) {
    SCOPED_TRACE(name);
    expect_gradients(*device_, graph, GetParam().adjusted({2}), GetParam().tolerance);
  }
}

TEST_P(DeviceTest, AFusedActivationGoesBackward) {
  Graph graph = chain({2, 4, 3}, {Convolution{17, {}}, Activation{Activation::Kind::sigmoid}});
  graph.append("silu", Eltwise{Eltwise::Kind::product, {}}, {1, 2});
  expect_gradients(*device_, finished(graph), GetParam().adjusted({2}), GetParam().tolerance);
}

TEST_P(DeviceTest, GradientsAddUpWhereBranchesMeet) {
  for (const Operator& join : std::vector<Operator>{
           Eltwise{}, Eltwise{Eltwise::Kind::sum, {0.5F, 1, -2, 3}},
           Eltwise{Eltwise::Kind::product, {}}, Eltwise{Eltwise::Kind::max, {}}, Concat{}}) {
    SCOPED_TRACE(type_name(join));
    Graph graph = graph_with_input({5, 3, 2});
    const ValueId a = graph.append("a", Convolution{5, {}}, {0});
    const ValueId b = graph.append("b", Convolution{5, {}}, {a});
    graph.append("relu", Activation{}, {graph.append("join", join, {a, 0, b, a})});
    expect_gradients(*device_, finished(graph), GetParam().adjusted({2}), GetParam().tolerance);
  }
}

TEST_P(DeviceTest, UnusualOperatorsGoBackward) {
  for (const Operator& op : unusual_operators()) {
    SCOPED_TRACE(type_name(op));
    expect_gradients(*device_, chain({2, 4, 3}, {Convolution{17, {}}, op}),
                     GetParam().adjusted({2}), GetParam().tolerance);
  }
}

TEST_P(DeviceTest, GatesAndCropsGoBothWays) {
  Graph graph = graph_with_input({4, 5, 4});
  const ValueId wide = graph.append("wide", Convolution{17, {}}, {0});
  const ValueId gated =
      graph.append("gate", Gate{}, {wide, graph.append("factors", Dense{17}, {0})});
  graph.append("crop", Crop{1, {0, 2, 1}},
               {gated, graph.append("small", Convolution{2, Window::square(3)}, {0})});
  EXPECT_TRUE(always_matches_oracle(finished(graph)));
  expect_gradients(*device_, finished(graph), GetParam().adjusted({2}), GetParam().tolerance);
}

TEST_P(DeviceTest, RandomGraphsGoBackward) {
  for (uint64_t seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    expect_gradients(*device_, random_graph(seed), GetParam().adjusted({2}), GetParam().tolerance);
  }
}

TEST_P(DeviceTest, BatchNormTrainsOnTheBatchsOwnStatistics) {
  const Graph graph = chain({2, 3, 2}, {Convolution{17, {}}, BatchNorm{1e-3F}});
  const auto program =
      device_->compile(graph, {{0}, {2}, GetParam().adjusted({4}), {{2}, {0}}, true});
  std::vector<float> input = random_values(4 * 12);
  const std::vector<float> seed = random_values(4 * 17 * 6, 3);
  const auto normalised = [&] {
    std::vector<float> x = reference_forward(graph, input, 4)[1];
    for (int c = 0; c < 17; ++c) {
      const auto at = [&](int i) -> float& { return x[(i / 6 * 17 + c) * 6 + i % 6]; };
      double mean = 0;
      double square = 0;
      for (int i = 0; i < 24; ++i) {
        mean += at(i) / 24.0;
        square += at(i) / 24.0 * at(i);
      }
      for (int i = 0; i < 24; ++i)
        at(i) = static_cast<float>((at(i) - mean) / std::sqrt(square - mean * mean + 1e-3));
    }
    return x;
  };
  program->write(0, input);
  program->run();
  EXPECT_LE(relative_error(read_value(*program, graph, 2, 4), normalised()), GetParam().tolerance);
  program->write_gradient(2, seed);
  program->backward();
  std::vector<float> gradient(input.size());
  program->read_gradient(0, gradient);
  EXPECT_TRUE(
      has_slope(gradient, input, [&] { return dot(normalised(), seed); }, GetParam().tolerance));
}

TEST_P(DeviceTest, DropoutKeepsItsShareAndItsMaskFollowsTheImage) {
  const Graph graph = chain({1000, 1, 1}, {Dropout{0.25F}});
  const auto program = device_->compile(graph, {{0}, {1}, {2}, {{1}, {0}}, true});
  const auto mask = [&](const DropoutKey& key) {
    program->set_dropout_key(key);
    program->write(0, std::vector(2000, 3.0F));
    program->run();
    return read_value(*program, graph, 1, 2);
  };
  const std::vector<float> first = mask({1, 0});
  EXPECT_NEAR(std::count(first.begin(), first.end(), 0.0F), 500, 60);
  EXPECT_NEAR(std::count(first.begin(), first.end(), 4.0F), 1500, 60);
  program->write_gradient(1, std::vector(2000, 3.0F));
  program->backward();
  std::vector<float> gradient(2000);
  program->read_gradient(0, gradient);
  EXPECT_EQ(gradient, first);
  EXPECT_NE(mask({2, 0}), first);
  EXPECT_TRUE(std::equal(first.begin() + 1000, first.end(), mask({1, 1}).begin()));
}

}  // namespace
}  // namespace prune::testing
