// Times in ONNX Runtime's CPU provider.

#include "proto/onnx/writer.h"
#include "prune/latency/ort_library.h"
#include "prune/latency/runtime.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

/// Without the nodes that cannot be run.
Graph runnable_nodes(const Graph& graph) {
  Graph part = runnable_part(graph);
  std::erase_if(part.nodes, [&](const Node& node) { return !is_runnable(graph, node); });
  return part;
}

/// The file that the user would get, where that runs whole at this batch, since the runtime's
/// fusions depend on how a model is spelled.
Timed timer_of(const Graph& graph, int batch) {
  if (graph.opset > 0 && costs_of(graph).layers_not_run == 0) {
    if (const auto inputs = onnx::input_dimensions(graph, batch))
      return onnx_runtime_timer(onnx::rewritten_model(graph), *inputs);
  }
  const Graph part = runnable_nodes(graph);
  std::vector<Dims> inputs;
  inputs.reserve(part.inputs.size());
  for (const ValueId input : part.inputs)
    inputs.push_back(Form::channels_first(batch, part.shape(input)).dims());
  return onnx_runtime_timer(onnx::exported_model(part), inputs);
}

class OnnxRuntime final : public Runtime {
 public:
  OnnxRuntime(Device& device, const DeviceDescription& host, int batch)
      : device_(device),
        platform_{{.name = host.name,
                   .threads = host.threads,
                   .vector_instructions = host.vector_instructions},
                  "onnxruntime",
                  onnx_runtime_version(),
                  batch} {}

  Platform platform() const override { return platform_; }
  int channel_multiple() const override {
    return platform_.device.vector_instructions == "avx512" ? 16 : 8;
  }
  bool fuses_relu() const override { return true; }
  bool folds_batch_norm() const override { return true; }

  Prepared prepare(const Graph& graph, int batch) override {
    int64_t floats = costs_of(graph).parameters;
    for (const Node& node : graph.nodes)
      floats += batch * (graph.shape(node.input()).size() + graph.shape(node.output()).size());
    // Such a layer alone has no spelling of ours, and already runs in ONNX Runtime.
    const bool is_borrowed = graph.nodes.size() == 1 && graph.nodes[0].is<Borrowed>();
    return {is_borrowed ? TimedProgram(device_, graph, {batch}).forward() : timer_of(graph, batch),
            8 * floats};
  }

 private:
  Device& device_;
  Platform platform_;
};

}  // namespace

std::unique_ptr<Runtime> open_onnx_runtime(Device& device, const Execution& execution) {
  if (device.is_gpu()) refuse("the runtime onnxruntime is timed on the CPU only");
  return std::make_unique<OnnxRuntime>(device, device.description(), execution.batch);
}

}  // namespace prune
