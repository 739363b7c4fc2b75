#include "tests/runtime/device_suite/device_suite.h"

#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {

void DeviceTest::SetUp() {
  device_ = GetParam().make();
  if (!device_) GTEST_SKIP() << "there is no " << GetParam().name << " device";
  // Otherwise a GPU that refused every engine would pass.
  device_->warn = [](const std::string& text) { ADD_FAILURE() << "a fallback: " << text; };
}

std::vector<std::string> DeviceTest::algorithm_names() {
  const Graph graph = chain({8, 8, 8}, {Convolution{8, Window::square(3)}});
  std::vector<std::string> names{""};
  for (const Algorithm& algorithm :
       device_->algorithms(graph, graph.nodes[0], GetParam().adjusted({})))
    names.push_back(algorithm.name);
  return names;
}

::testing::AssertionResult DeviceTest::matches_oracle(const Graph& graph,
                                                      const Execution& execution) {
  const auto program =
      device_->compile(graph, {graph.inputs, graph.outputs, GetParam().adjusted(execution)});
  const int64_t size = execution.batch * graph.shape(graph.inputs[0]).size();
  // Nothing of an earlier batch may linger in a buffer.
  program->write(graph.inputs[0], random_values(size, 7));
  program->run();
  const std::vector<float> input = random_values(size);
  program->write(graph.inputs[0], input);
  program->run();
  const auto expected = reference_forward(graph, input, execution.batch);
  for (const ValueId output : graph.outputs) {
    const double error =
        relative_error(read_value(*program, graph, output, execution.batch), expected[output]);
    if (error <= GetParam().tolerance) continue;
    auto failure = ::testing::AssertionFailure()
                   << "'" << graph.values[output].name << "' is off by " << error
                   << " under algorithm '" << execution.algorithm << "' at batch "
                   << execution.batch;
    for (const Node& node : graph.nodes) {
      failure << "\n  " << node.name << ": " << type_name(node.op) << " of "
              << graph.values[node.input()].name << ", " << to_string(graph.shape(node.input()))
              << " to " << to_string(graph.shape(node.output()));
    }
    return failure;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult DeviceTest::always_matches_oracle(const Graph& graph) {
  for (const std::string& algorithm : algorithm_names()) {
    for (const int batch : {1, 3}) {
      if (auto result = matches_oracle(graph, {batch, algorithm}); !result) return result;
    }
  }
  return ::testing::AssertionSuccess();
}

std::vector<float> read_value(Program& program, const Graph& graph, ValueId value, int images) {
  std::vector<float> values(images * graph.shape(value).size());
  program.read(value, values);
  return values;
}

}  // namespace prune::testing
