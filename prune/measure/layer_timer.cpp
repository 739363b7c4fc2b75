#include "prune/measure/layer_timer.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

constexpr const char* kOnlyAlgorithm = "default";

/// Relative to the largest value. TF32 and half keep 10 bits, and transforms lose a few of float's.
double tolerance(const Algorithm& algorithm, const Execution& execution) {
  return execution.math != Math::fp32 || execution.halves || algorithm.winograd || algorithm.fft
             ? 2e-2
             : 2e-3;
}

/// One direction of one layer, compiled under one algorithm.
class AlgorithmTrial {
 public:
  AlgorithmTrial(Device& device, const Graph& alone, Execution execution,
                 const std::string& algorithm, Direction direction)
      : graph_(direction == Direction::forward ? alone : alone.extract({0})),
        direction_(direction),
        program_(device, graph_, insisting(std::move(execution), algorithm), gradients()),
        thing_(direction == Direction::forward ? program_.forward() : program_.backward()),
        first_call_ms_(thing_(1)) {}

  std::vector<float> result(int batch) const {
    if (direction_ == Direction::backward_filter)
      return program_.program().parameter_gradient(0, 0);
    const bool forward = direction_ == Direction::forward;
    const ValueId value = forward ? graph_.outputs.front() : graph_.inputs.front();
    std::vector<float> values(batch * graph_.shape(value).size());
    forward ? program_.program().read(value, values)
            : program_.program().read_gradient(value, values);
    return values;
  }

  void put_on(Bench& bench, AlgorithmTiming& record) const {
    record.first_call_ms = first_call_ms_;
    bench.add(thing_, program_.bytes(),
              [&record](const Measurement& measured) { record.ms = measured.summary; });
  }

 private:
  Execution insisting(Execution execution, const std::string& algorithm) const {
    if (!graph_.nodes[0].is<Convolution>()) return execution;
    execution.algorithm = algorithm;
    execution.insist = direction_;
    execution.workspace_limit = kNoLimit;
    return execution;
  }

  Gradients gradients() const {
    if (direction_ == Direction::forward) return {};
    if (direction_ == Direction::backward_data) return {graph_.outputs, graph_.inputs};
    return {graph_.outputs, {}, true};
  }

  Graph graph_;
  Direction direction_;
  TimedProgram program_;
  Timed thing_;
  double first_call_ms_;
};

/// Empty if it has no room to run.
std::vector<float> plain_result(Device& device, const Graph& alone, const Execution& execution,
                                Direction direction) {
  const std::string plain =
      device.algorithms(alone, alone.nodes[0], execution, direction).back().name;
  try {
    return AlgorithmTrial(device, alone, execution, plain, direction).result(execution.batch);
  } catch (const Unsupported& failure) {
    device.warn(
        fmt::format("layer '{}': its algorithms' results are unchecked, since {} failed: {}",
                    alone.nodes[0].name, plain, failure.what()));
    return {};
  }
}

void list_algorithms(const Graph& graph, const Node& node, Direction direction,
                     const Execution& execution, Device& device, LayerTiming& layer) {
  if (!node.is<Convolution>()) return layer.algorithms.push_back({{kOnlyAlgorithm}, direction});
  const std::vector<Algorithm> all = device.algorithms(graph, node, execution, direction);
  // Where the algorithm that was named cannot run, the one that takes its place is listed too.
  const auto allowed = [&](const Algorithm& a) { return execution.allows(a); };
  const bool named_runs = std::any_of(all.begin(), all.end(), [&](const Algorithm& a) {
    return allowed(a) && a.name == execution.algorithm;
  });
  const auto substitute = named_runs ? all.end() : std::find_if(all.begin(), all.end(), allowed);
  for (auto a = all.begin(); a != all.end(); ++a) {
    if (!execution.algorithm.empty() && a->name != execution.algorithm && a->name != layer.chosen &&
        a != substitute)
      continue;
    const bool refused = !a->refusal.empty();
    layer.algorithms.push_back({*a, direction,
                                refused                  ? status::kUnsupported
                                : device.predicts_only() ? status::kPredicted
                                                         : status::kOk,
                                !refused && !allowed(*a)});
  }
}

}  // namespace

LayerTiming describe_layer(const Graph& graph, int index, const Program* whole,
                           const TimingRequest& request, Device& device) {
  const Node& node = graph.nodes[index];
  LayerTiming layer{node.name,
                    type_name(node.op),
                    node.inputs.empty() ? Shape{} : graph.shape(node.input()),
                    graph.shape(node.output()),
                    costs_of(graph, node).macs(),
                    costs_of(graph, node).parameters};
  if (!node.inputs.empty()) layer.after = graph.producer(node.input());
  if (const auto* op = node.as<Convolution>()) {
    layer.window = op->window;
    layer.groups = op->groups;
  }
  if (!is_runnable(graph, node)) {
    layer.not_run =
        node.is<Opaque>() ? node.as<Opaque>()->reason : "it follows a layer that cannot be run";
    return layer;
  }
  if (whole == nullptr && !node.is<Convolution>()) return layer;
  if (whole != nullptr) {
    layer.chosen = whole->algorithm_of(index);
    layer.unfused = whole->unfused_in(index);
  }
  if (layer.is_fused()) return layer;
  for (const Direction direction : kDirections) {
    if (direction == Direction::forward ||
        (request.backward && (direction == Direction::backward_data || node.learns()))) {
      list_algorithms(graph, node, direction, request.execution, device, layer);
    }
  }
  if (const AlgorithmTiming* first = layer.heuristic(Limit::obeyed);
      layer.chosen.empty() && first != nullptr) {
    layer.chosen = first->name;
    layer.unfused = first->unfused;
  }
  return layer;
}

Graph isolate(const Graph& graph, int index, const Program& whole) {
  std::vector<int> nodes{index};
  const auto is_inside = [&](ValueId value) { return contains(nodes, graph.producer(value)); };
  for (size_t k = 0; k < nodes.size(); ++k) {
    for (const int next : graph.consumers(graph.nodes[nodes[k]].output())) {
      if (whole.algorithm_of(next) == Program::kFused && !contains(nodes, next) &&
          std::ranges::all_of(graph.nodes[next].inputs, is_inside))
        nodes.push_back(next);
    }
  }
  return graph.extract(nodes);
}

void add_algorithms(const Graph& alone, LayerTiming& layer, Direction direction,
                    const Execution& execution, Device& device, Bench& bench) {
  std::optional<std::vector<float>> expected;
  for (AlgorithmTiming& algorithm : layer.algorithms) {
    if (algorithm.direction != direction || !algorithm.timed()) continue;
    try {
      const AlgorithmTrial trial(device, alone, execution, algorithm.name, direction);
      if (layer.is_convolution() && !algorithm.plain) {
        if (!expected) expected = plain_result(device, alone, execution, direction);
        const double error =
            expected->empty() ? 0 : relative_error(trial.result(execution.batch), *expected);
        if (error > tolerance(algorithm, execution)) {
          algorithm.status = status::kWrong;
          algorithm.refusal =
              fmt::format("its result is off by {:.1g} of the plain algorithm's", error);
          continue;
        }
      }
      trial.put_on(bench, algorithm);
    } catch (const Unsupported& failure) {
      algorithm.status = status::kUnsupported;
      algorithm.refusal = failure.what();
    }
  }
}

}  // namespace prune
