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
