#include "runtime/timing/timed_program.h"

#include <algorithm>

#include "runtime/graph/parameters.h"
#include "runtime/random.h"

namespace prune {

Graph one_layer(const Shape& input, const Operator& op, bool relu) {
  Graph graph;
  graph.inputs = {graph.add_value("input", input)};
  graph.outputs = {graph.append("experiment", op, graph.inputs)};
  if (relu) graph.outputs = {graph.append("relu", Activation{}, graph.outputs)};
  randomise_parameters(graph, 1);
  return graph;
}

TimedProgram::TimedProgram(Device& device, const Graph& graph, const Execution& execution,
                           const Gradients& gradients)
    : program_(device.compile(graph, {graph.inputs, graph.outputs, execution, gradients})) {
  Random random(1);
  const auto noise = [&](ValueId value) {
    std::vector<float> values(execution.batch * graph.shape(value).size());
    // Drawing is slow, so large values repeat, with a prime period that fits no layout.
    const size_t period = std::min<size_t>(values.size(), 1000003);
    random.fill(std::span(values).first(period));
    for (size_t i = period; i < values.size(); ++i) values[i] = values[i - period];
    return values;
  };
  for (const ValueId input : graph.inputs) program_->write(input, noise(input));
  for (const ValueId output : gradients.from) program_->write_gradient(output, noise(output));
}

Timed TimedProgram::backward() const {
  program_->run();
  return [program = program_](int repeats) { return program->timed_backward(repeats); };
}

}  // namespace prune
