#include "prune/latency/onnx_reader.h"

#include "proto/onnx/writer.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/threads.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

/// Without the nodes that cannot be run.
Graph runnable_nodes(const Graph& graph) {
  Graph part = runnable_part(graph);
  std::erase_if(part.nodes, [&](const Node& node) { return !is_runnable(graph, node); });
  return part;
}

int64_t bytes_held(const Graph& graph, int batch) {
  int64_t floats = costs_of(graph).parameters;
  for (const Node& node : graph.nodes)
    floats += batch * (graph.shape(node.input()).size() + graph.shape(node.output()).size());
  return 8 * floats;
}

}  // namespace

OnnxReadingRuntime::OnnxReadingRuntime(const std::string& name, Device& device, int batch)
    : device_(device) {
  const DeviceDescription host = device.description();
  platform_ = {{.name = host.name,
                .threads = deployed_threads(),
                .vector_instructions = host.vector_instructions},
               name,
               "",
               batch};
}

/// The file that the user would get, where that runs whole at this batch, since the runtime's
/// fusions depend on how a model is spelled.
Timed OnnxReadingRuntime::timer_of(const Graph& graph, int batch) {
  if (graph.opset > 0 && costs_of(graph).layers_not_run == 0) {
    if (const auto inputs = onnx::input_dimensions(graph, batch))
      return timer(onnx::rewritten_model(graph), *inputs);
  }
  const Graph part = runnable_nodes(graph);
  std::vector<Dims> inputs;
  inputs.reserve(part.inputs.size());
  for (const ValueId input : part.inputs)
    inputs.push_back(Form::channels_first(batch, part.shape(input)).dims());
  return timer(onnx::exported_model(part), inputs);
}

Runtime::Prepared OnnxReadingRuntime::prepare(const Graph& graph, int batch) {
  // Such a layer alone has no spelling of ours, and already runs in ONNX Runtime.
  const bool is_borrowed = graph.nodes.size() == 1 && graph.nodes[0].is<Borrowed>();
  return {is_borrowed ? TimedProgram(device_, graph, {batch}).forward() : timer_of(graph, batch),
          bytes_held(graph, batch)};
}

Runtime::Prepared OnnxReadingRuntime::prepare_among_integers(const Graph& graph, int batch) {
  std::vector<Dims> inputs;
  for (const ValueId input : graph.inputs) {
    const auto [c, h, w] = graph.shape(input);
    inputs.push_back(graph.nodes[graph.consumers(input).front()].is<Quantise>()
                         ? Dims{batch, h, w, c}
                         : Dims{batch, c, h, w});
  }
  return {timer(onnx::exported_int8_layer(graph), inputs), bytes_held(graph, batch)};
}

}  // namespace prune
