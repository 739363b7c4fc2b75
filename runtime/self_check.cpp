#include "runtime/self_check.h"

#include <cmath>

#include "runtime/random.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

constexpr Shape kCheckedInput{8, 6, 6};
constexpr int kCheckedBatch = 2;

std::vector<float> answer_on(Device& device, const Graph& graph, const Execution& execution) {
  std::vector<float> input(kCheckedBatch * kCheckedInput.size());
  Random(1).fill(input);
  const auto program = device.compile(graph, {graph.inputs, graph.outputs, execution});
  program->write(graph.inputs[0], input);
  program->run();
  std::vector<float> output(kCheckedBatch * graph.shape(graph.outputs[0]).size());
  program->read(graph.outputs[0], output);
  return output;
}

/// One for each kind of kernel but a convolution.
std::vector<Graph> kernel_graphs() {
  std::vector<Graph> graphs;
  for (const Operator& op : std::vector<Operator>{
           Activation{}, Activation{Activation::Kind::hard_swish}, Function{Function::Kind::swish},
           Scale{true}, Pooling{Pooling::Kind::max, Window::square(3, 2)}, Softmax{}, Norm{},
           Dense{5}, Resize{.scale = {2, 2}}, Reduce{Reduce::Kind::sum, {false, true, false}}})
    graphs.push_back(one_layer(kCheckedInput, op));
  for (const auto& [op, inputs] : {std::pair<Operator, size_t>{Eltwise{}, 2},
                                   {Concat{}, 2},
                                   {MatrixProduct{}, 2},
                                   {Attention{}, 3}}) {
    Graph& graph = graphs.emplace_back();
    graph.inputs = {graph.add_value("input", kCheckedInput)};
    graph.outputs = {graph.append("layer", op, std::vector(inputs, graph.inputs[0]))};
  }
  return graphs;
}

}  // namespace

std::vector<KernelCheck> self_check(Device& tested, Device& trusted) {
  // Halves and transforms stay far below this, and a fault is far above.
  constexpr double kMostError = 2e-2;
  std::vector<KernelCheck> checks;
  const auto check = [&](const std::string& name, const Graph& graph, const Execution& execution) {
    KernelCheck own{name, !execution.algorithm.empty(), NAN, ""};
    try {
      own.error = relative_error(answer_on(tested, graph, execution),
                                 answer_on(trusted, graph, {kCheckedBatch}));
      if (!(own.error <= kMostError)) own.failure = "its result is wrong";
    } catch (const Unsupported& refusal) {
      own.failure = refusal.what();
    }
    checks.push_back(std::move(own));
  };
  Execution in_halves{kCheckedBatch};
  in_halves.use_halves();
  for (const Graph& graph : kernel_graphs()) {
    const std::string name = type_name(graph.nodes[0].op);
    check(name, graph, {kCheckedBatch});
    if (tested.is_gpu()) check(name + " in halves", graph, in_halves);
  }
  const Graph layer = one_layer(kCheckedInput, Convolution{8, Window::square(3, 1, 1)});
  for (const Algorithm& algorithm : tested.algorithms(layer, layer.nodes[0], {kCheckedBatch})) {
    if (algorithm.refusal.empty())
      check(algorithm.name, layer,
            {.batch = kCheckedBatch,
             .algorithm = algorithm.name,
             .insist = Direction::forward,
             .repeatable = algorithm.repeatable});
    // The plain one is the last resort.
    if (algorithm.plain) checks.back().is_algorithm = false;
  }
  return checks;
}

}  // namespace prune
