// Updates against Caffe's formulas, worked in double.

#include <cmath>

#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

using Method = UpdateRule::Method;

/// One weight's descent.
struct Scalar {
  double w;
  double first = 0;
  double second = 0;

  void step(const UpdateRule& rule, double gradient, double rate, double decay_factor, int t) {
    const double g = gradient + rule.decay * decay_factor * (rule.l1 ? std::copysign(1.0, w) : w);
    const double m = rule.momentum;
    const double before = first;
    if (rule.method != Method::adam) {
      first = m * first + rate * g;
      w -= rule.method == Method::sgd ? first : (1 + m) * first - m * before;
      return;
    }
    first = m * first + (1 - m) * g;
    second = rule.momentum2 * second + (1 - rule.momentum2) * g * g;
    w -= rate * std::sqrt(1 - std::pow(rule.momentum2, t)) / (1 - std::pow(m, t)) * first /
         (std::sqrt(second) + rule.delta);
  }
};

TEST_P(DeviceTest, UpdatesAsCaffeDoesAndRunsWithTheNewWeights) {
  // y = w·x + b, so with dy = 3 and x = 2 the gradients are 6 and 3.
  Graph graph = chain({1, 1, 1}, {Convolution{1, {}}});
  graph.nodes[0].parameters = {{Tensor({1, 1, 1, 1}, 0.7F), 1, 1}, {Tensor({1}, -0.4F), 2, 0}};
  for (const UpdateRule& rule : {UpdateRule{Method::sgd, 0.9F, 0, 0, 0.1F},
                                 {Method::nesterov, 0.8F, 0, 0, 0.3F, true},
                                 {Method::adam, 0.9F, 0.99F, 0.1F, 0.2F}}) {
    const auto program = device_->compile(graph, {{0}, {1}, {}, {{1}, {}, true}});
    const auto optimiser = program->make_optimiser(rule);
    program->write(0, std::vector{2.0F});
    program->write_gradient(1, std::vector{3.0F});
    Scalar weight{0.7};
    Scalar bias{-0.4};
    for (int step = 1; step <= 4; ++step) {
      for (int part = 0; part < 2; ++part) {
        program->run();
        program->backward();
        optimiser->accumulate();
      }
      EXPECT_NEAR(optimiser->norm(), std::hypot(12, 6), 1e-3);
      optimiser->update(0.01F, 0.5F, step);
      weight.step(rule, 6, 0.01, 1, step);
      bias.step(rule, 3, 0.02, 0, step);
    }
    program->run();
    EXPECT_NEAR(optimiser->parameters()[0].data()[0], weight.w, 1e-5);
    EXPECT_NEAR(read_value(*program, graph, 1, 1)[0], 2 * weight.w + bias.w, 1e-4);
  }
}

/// B·Bᵀ, for a seeded B. None for a size of 1.
Tensor positive_matrix(int size) {
  if (size == 1) return {};
  const std::vector<float> b = random_values(int64_t{size} * size, size);
  std::vector<float> product(b.size());
  for (int i = 0; i < size * size; ++i) {
    for (int k = 0; k < size; ++k) product[i] += b[i / size * size + k] * b[i % size * size + k];
  }
  return Tensor({size, size}, product);
}

TEST_P(DeviceTest, AWhitenedFilterStepsByTheRateInTheNormOfItsInputs) {
  constexpr int kFilters = 5;
  constexpr float kRate = 0.1F;
  const auto entry = [](const Tensor& matrix, int i, int j) {
    return matrix.has_values() ? matrix.data()[i * matrix.dims()[0] + j] : 1;
  };
  for (const auto& [side, groups] : {std::pair{3, 1}, {1, 1}, {3, kFilters}}) {
    const Graph graph =
        chain({kFilters, 4, 4}, {Convolution{kFilters, Window::square(side), groups}});
    const int taps = side * side;
    const int inputs = kFilters / groups * taps;
    const Whitening whitening{positive_matrix(kFilters / groups), positive_matrix(taps)};
    const auto program = device_->compile(graph, {{0}, {1}, {}, {{1}, {}, true}});
    const auto optimiser =
        program->make_optimiser({Method::adam, 0.9F, 0.99F, 0, 0, false, {{0, whitening}}});
    program->write(0, random_values(graph.shape(0).size()));
    program->write_gradient(1, random_values(graph.shape(1).size(), 7));
    // The gradient does not depend on the weights, so each step is the same.
    for (int step = 1; step <= 2; ++step) {
      program->run();
      program->backward();
      optimiser->accumulate();
      optimiser->update(kRate, 0.5F, step);
    }
    const std::vector<float> gradient = program->parameter_gradient(0, 0);
    Tensor expected = graph.nodes[0].weight();
    for (int first = 0; first < expected.size(); first += inputs) {
      std::vector<float> step(inputs);
      float square = 0;
      for (int i = 0; i < inputs; ++i) {
        for (int j = 0; j < inputs; ++j)
          step[i] += entry(whitening.of_channels, i / taps, j / taps) *
                     entry(whitening.of_taps, i % taps, j % taps) * gradient[first + j];
        square += step[i] * gradient[first + i];
      }
      for (int i = 0; i < inputs; ++i)
        expected.mutable_values()[first + i] -= 2 * kRate * step[i] / std::sqrt(square);
    }
    EXPECT_LT(relative_error(expected.values(), optimiser->parameters()[0].values()), 1e-4)
        << side << " " << groups;
  }
}

TEST_P(DeviceTest, SharedParametersSumTheirGradientsAndStayEqual) {
  Graph graph = chain({1, 1, 1}, {Scale{}, Scale{}});
  for (Node& node : graph.nodes) node.parameters = {{Tensor({1}, 3.0F), 1, 1, "factor"}};
  const auto program = device_->compile(graph, {{0}, {2}, {}, {{2}, {}, true}});
  const auto optimiser = program->make_optimiser({});
  program->write(0, std::vector{1.0F});
  program->write_gradient(2, std::vector{1.0F});
  program->run();
  program->backward();
  optimiser->accumulate();
  optimiser->update(0.25F, 1, 1);
  EXPECT_EQ(optimiser->history().size(), 1);
  for (const Tensor& tensor : optimiser->parameters()) EXPECT_EQ(tensor.data()[0], 3 - 0.25 * 6);
}

}  // namespace
}  // namespace prune::testing
