#include "prune/explain/timing.h"

#include <fmt/format.h>

#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/parameters.h"

namespace prune {
namespace {

constexpr const char* kOnlyAlgorithm = "default";

/// The layer alone, with the ReLU that runs inside it.
Graph isolate(const Graph& graph, int index, const Program& whole) {
  const int next = graph.sole_consumer(graph.nodes[index].output());
  return graph.extract(next >= 0 && whole.algorithm_of(next) == Program::kFused
                           ? std::vector{index, next}
                           : std::vector{index});
}

LayerTiming time_layer(const Graph& graph, int index, const Program& whole,
                       const TimingRequest& request, Device& device) {
  const Node& node = graph.nodes[index];
  LayerTiming layer{node.name,
                    type_name(node.op),
                    graph.shape(node.input()),
                    graph.shape(node.output()),
                    costs_of(graph, node).macs(),
                    whole.algorithm_of(index)};
  if (layer.chosen == Program::kFused) return layer;
  if (layer.chosen.empty()) layer.chosen = kOnlyAlgorithm;
  const Graph alone = isolate(graph, index, whole);
  std::vector<std::unique_ptr<Program>> programs;
  std::vector<Program*> timed;
  for (const Algorithm& algorithm : node.is<Convolution>()
                                        ? device.algorithms(graph, node, request.execution)
                                        : std::vector<Algorithm>{{layer.chosen}}) {
    if (!request.every_algorithm && algorithm.name != layer.chosen &&
        algorithm.name != request.execution.algorithm)
      continue;
    layer.algorithms.push_back({algorithm.name, "forward",
                                algorithm.refusal.empty() ? "ok" : "unsupported", algorithm.refusal,
                                algorithm.workspace_bytes});
    if (!algorithm.refusal.empty()) continue;
    Execution execution = request.execution;
    if (node.is<Convolution>()) execution.algorithm = algorithm.name;
    timed.push_back(programs.emplace_back(compile_for_timing(device, alone, execution)).get());
  }
  const std::vector<Measurement> measurements = measure(timed, request.layer);
  auto next = measurements.begin();
  for (AlgorithmTiming& algorithm : layer.algorithms) {
    if (!algorithm.ok()) continue;
    algorithm.ms = next->summary;
    algorithm.first_call_ms = (next++)->first_call_ms;
  }
  return layer;
}

}  // namespace

double LayerTiming::median_ms() const {
  for (const AlgorithmTiming& algorithm : algorithms) {
    if (algorithm.name == chosen && algorithm.direction == "forward") return algorithm.ms.median;
  }
  return 0;
}

double NetworkTiming::layer_sum_ms() const {
  double sum = 0;
  for (const LayerTiming& layer : layers) sum += layer.median_ms();
  return sum;
}

std::vector<NetworkTiming> time_networks(const std::vector<const Graph*>& networks,
                                         const TimingRequest& request, Context& context) {
  std::vector<std::unique_ptr<Program>> programs;
  std::vector<Program*> wholes;
  size_t nodes = 0;
  for (const Graph* graph : networks) {
    wholes.push_back(
        programs.emplace_back(compile_for_timing(*context.device, *graph, request.execution))
            .get());
    nodes += graph->nodes.size();
  }
  Progress progress(context.console, "Time", static_cast<double>(nodes));
  const std::vector<Measurement> measurements = measure(wholes, request.whole);
  std::vector<NetworkTiming> timings;
  for (size_t i = 0; i < networks.size(); ++i) {
    NetworkTiming& timing = timings.emplace_back(
        NetworkTiming{request.execution, measurements[i], wholes[i]->memory(), {}});
    for (int index = 0; index < std::ssize(networks[i]->nodes); ++index) {
      timing.layers.push_back(
          time_layer(*networks[i], index, *wholes[i], request, *context.device));
      progress.advance();
    }
  }
  return timings;
}

void require_algorithm(Device& device, const std::string& name) {
  Graph graph;
  graph.append("", Convolution{8, Window::square(3, 1, 1)}, {graph.add_value("", {8, 8, 8})});
  randomise_parameters(graph, 0);
  std::vector<std::string> names;
  for (const Algorithm& algorithm : device.algorithms(graph, graph.nodes[0], {}))
    names.push_back(algorithm.name);
  if (!contains(names, name))
    refuse("--algorithm: this device has {} and all, not '{}'", fmt::join(names, ", "), name);
}

}  // namespace prune
