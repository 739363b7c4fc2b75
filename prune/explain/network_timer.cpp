#include "prune/explain/network_timer.h"

#include "prune/explain/layer_timer.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

/// The same nodes, with the outputs of the part that can be run, and an input in place of each
/// output of the rest.
Graph runnable_part(Graph graph) {
  std::vector<int> runnable;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (is_runnable(graph, graph.nodes[index])) runnable.push_back(index);
  }
  if (runnable.empty()) require_runnable(graph, graph.nodes.front());
  const Graph part = graph.extract(runnable);
  graph.inputs = part.inputs;
  graph.outputs = part.outputs;
  return graph;
}

/// The least that running `node` on the host would cost in copies.
void add_host_copies(const Graph& graph, const Node& node, LayerTiming& layer,
                     const Execution& execution, Device& device, Bench& bench) {
  Graph inputs = graph.extract({});
  for (const ValueId value : node.inputs) {
    if (graph.shape(value).known() && !contains(inputs.inputs, value))
      inputs.inputs.push_back(value);
  }
  if (inputs.inputs.empty()) return;
  const TimedProgram holder(device, inputs, execution);
  const auto copy = [holder, inputs, batch = execution.batch,
                     host = std::vector<float>()](int repeats) mutable {
    const Stopwatch stopwatch;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (const ValueId value : inputs.inputs) {
        host.resize(batch * inputs.shape(value).size());
        holder.program().read(value, host);
      }
    }
    return stopwatch.milliseconds();
  };
  bench.add(copy, holder.bytes(),
            [&layer](const Measurement& measured) { layer.copy_ms = measured.summary.median; });
}

class NetworkTimer {
 public:
  NetworkTimer(const Graph& graph, const TimingRequest& request, Context& context)
      : graph_(runnable_part(graph)),
        request_(request),
        context_(context),
        device_(*context.device),
        timing_{device_.description(), request.execution, device_.predicts_only()} {
    if (timing_.predicted) return;
    whole_.emplace(device_, graph_, request.execution);
    timing_.memory = whole_->program().memory();
  }

  void add_forward(Bench& bench) {
    if (whole_)
      bench.add(whole_->forward(), 0,
                [this](const Measurement& measured) { timing_.forward = measured; });
  }

  void add_backward(Bench& bench) {
    if (!whole_ || !request_.backward) return;
    const TimedProgram program(device_, graph_, request_.execution, {graph_.outputs, {}, true});
    bench.add(program.backward(), program.bytes(),
              [this](const Measurement& measured) { timing_.backward = measured; });
  }

  /// After the first run, in which an algorithm may yet give way to another.
  void describe_layers() {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      timing_.layers.push_back(
          describe_layer(graph_, index, whole_ ? &whole_->program() : nullptr, request_, device_));
    }
  }

  void add_layer(int index, Bench& bench) {
    if (!whole_) return;
    LayerTiming& layer = timing_.layers[index];
    if (graph_.nodes[index].is<Opaque>() && context_.is_gpu())
      add_host_copies(graph_, graph_.nodes[index], layer, request_.execution, device_, bench);
    if (!layer.algorithms.empty())
      add_algorithms(isolate(graph_, index, whole_->program()), layer, request_, device_, bench);
  }

  NetworkTiming& timing() { return timing_; }

 private:
  Graph graph_;
  const TimingRequest& request_;
  Context& context_;
  Device& device_;
  NetworkTiming timing_;
  std::optional<TimedProgram> whole_;
};

}  // namespace

std::vector<NetworkTiming> time_networks(const std::vector<const Graph*>& networks,
                                         const TimingRequest& request, Context& context) {
  std::vector<NetworkTimer> timers;
  size_t nodes = 0;
  for (const Graph* graph : networks) {
    timers.emplace_back(*graph, request, context);
    nodes += graph->nodes.size();
  }
  Progress progress(context.console, "Time", static_cast<double>(nodes));
  Bench whole(request.whole);
  for (NetworkTimer& timer : timers) timer.add_forward(whole);
  whole.run();
  for (NetworkTimer& timer : timers) timer.add_backward(whole);
  whole.run();

  Bench bench(request.layer);
  std::vector<NetworkTiming> timings;
  for (NetworkTimer& timer : timers) {
    timer.describe_layers();
    for (int index = 0; index < std::ssize(timer.timing().layers); ++index) {
      timer.add_layer(index, bench);
      bench.run();
      progress.advance();
    }
    timings.push_back(std::move(timer.timing()));
  }
  return timings;
}

}  // namespace prune
