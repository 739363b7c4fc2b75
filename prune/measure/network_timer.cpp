#include "prune/measure/network_timer.h"

#include <algorithm>
#include <cmath>

#include "prune/measure/experiments.h"
#include "prune/measure/layer_timer.h"
#include "prune/measure/losses.h"
#include "prune/measure/pairing.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/stopwatch.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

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

/// Of the first image. Timed programs of one batch are given the same inputs.
double error_against_floats(const TimedProgram& halves, Device& device, const Graph& graph,
                            int batch) {
  const TimedProgram floats(device, graph, {batch});
  halves.program().run();
  floats.program().run();
  double worst = 0;
  for (const ValueId output : graph.outputs) {
    std::vector<float> actual(graph.shape(output).size());
    std::vector<float> expected = actual;
    halves.program().read(output, actual);
    floats.program().read(output, expected);
    worst = std::max(worst, relative_error(actual, expected));
  }
  if (std::isinf(worst)) device.warn("the network's values overflow in half precision");
  return std::min(worst, 1e9);
}

class NetworkTimer {
 public:
  NetworkTimer(const Graph& graph, const TimingRequest& request, Context& context)
      : graph_(runnable_part(graph)),
        request_(request),
        context_(context),
        device_(*context.device),
        timing_{
            {device_.description()}, request.execution, device_.predicts_only(), costs_of(graph)} {
    if (timing_.predicted) return;
    whole_.emplace(device_, graph_, request.execution);
    timing_.memory = whole_->program().memory();
  }

  void add_forward(Bench& bench) {
    if (whole_)
      bench.add(whole_->forward(), 0,
                [this](const Measurement& measured) { timing_.forward = measured; });
  }

  /// Call it right after the timing, while the GPU is as it was then.
  void add_gpu_variants(Bench& bench) {
    if (!whole_ || !device_.is_gpu()) return;
    timing_.conditions = device_.conditions();
    const auto add = [&](bool Execution::* setting, Summary& ms) {
      Execution execution = request_.execution;
      execution.*setting = !(execution.*setting);
      const TimedProgram program(device_, graph_, execution);
      bench.add(program.forward(), program.bytes(),
                [&ms](const Measurement& measured) { ms = measured.summary; });
    };
    if (request_.execution.cuda_graph) add(&Execution::cuda_graph, timing_.without_graph_ms);
    add(&Execution::cold_cache, timing_.cold_cache_ms);
    if (request_.execution.halves)
      timing_.half_error = error_against_floats(*whole_, device_, graph_, request_.execution.batch);
  }

  void add_backward(Bench& bench) {
    if (!whole_ || !request_.backward) return;
    const TimedProgram program(device_, graph_, request_.execution, {graph_.outputs, {}, true});
    bench.add(program.backward(), program.bytes(),
              [this](const Measurement& measured) { timing_.backward = measured; });
  }

  void add_batch(int batch, Bench& bench) {
    if (!whole_) return;
    Execution execution = request_.execution;
    execution.batch = batch;
    bench.add(TimedProgram(device_, graph_, execution).forward(), 0,
              [this, batch](const Measurement& measured) {
                timing_.batches.push_back({batch, measured.summary});
              });
  }

  /// Images are decoded a batch ahead, as in Caffe.
  void time_input_wait() {
    constexpr int kBatches = 24;
    if (!whole_ || request_.images == nullptr) return;
    std::vector<int> indices = first_indices(kBatches * request_.execution.batch);
    for (int& index : indices) index %= request_.images->size();
    BatchReader reader(*request_.images, indices, request_.execution.batch);
    std::vector<double> waits;
    const Stopwatch total;
    for (int batch = 0; batch < kBatches && (batch < 7 || total.seconds() < 2); ++batch) {
      const Stopwatch waiting;
      const std::vector<float> values = reader.read(batch);
      if (batch > 0) waits.push_back(waiting.milliseconds());
      feed(whole_->program(), graph_, values);
      whole_->program().run();
    }
    timing_.input_wait_ms = summarise(waits);
  }

  /// After the first run, in which an algorithm may yet give way to another.
  void describe_layers() {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      timing_.layers.push_back(
          describe_layer(graph_, index, whole_ ? &whole_->program() : nullptr, request_, device_));
    }
  }

  /// Times the whole in turns with all of its layers alone, so that drift does not part them.
  void time_layers_share() {
    if (!whole_ || !request_.experiments || device_.is_gpu()) return;
    std::vector<Timed> layers;
    int64_t bytes = 0;
    for (int index = 0; index < std::ssize(timing_.layers); ++index) {
      const LayerTiming& layer = timing_.layers[index];
      if (layer.algorithms.empty()) continue;
      Execution execution = request_.execution;
      if (layer.is_convolution()) execution.algorithm = layer.chosen;
      const TimedProgram alone(device_, isolate(graph_, index, whole_->program()), execution);
      bytes += alone.bytes();
      if (bytes > context_.memory / 8) return;
      layers.push_back(alone.forward());
    }
    const Timed all = [&](int repeats) {
      double ms = 0;
      for (const Timed& layer : layers) {
        layer(1);  // The whole reuses its memory, and so has it in the cache.
        ms += layer(repeats);
      }
      return ms;
    };
    const auto measured = measure({all, whole_->forward()},
                                  {.seconds = 0.25,
                                   .min_samples = 5,
                                   .max_samples = std::min(request_.whole.max_samples, 100)});
    timing_.layers_share = ratio(measured[0], measured[1]);
  }

  void add_layer(int index, Bench& bench) {
    LayerTiming& layer = timing_.layers[index];
    if (request_.experiments && !layer.algorithms.empty())
      Experimenter(graph_.extract({index}), layer, timing_, device_, bench)
          .find_tensor_core_widths();
    if (!whole_) return;
    if (graph_.nodes[index].is<Opaque>() && context_.device->is_gpu())
      add_host_copies(graph_, graph_.nodes[index], layer, request_.execution, device_, bench);
    if (layer.algorithms.empty()) return;
    const Graph alone = isolate(graph_, index, whole_->program());
    Bench backward({.seconds = 0.03, .precision = 0.03, .min_samples = 3, .max_samples = 20},
                   context_.memory / 8);
    for (const Direction direction : kDirections)
      add_algorithms(alone, layer, direction, request_.execution, device_,
                     direction == Direction::forward ? bench : backward);
    backward.run();
    if (request_.experiments) Experimenter(alone, layer, timing_, device_, bench).add_all();
  }

  /// For the layers that lose most to their widths.
  void time_staircases(Bench& bench) {
    constexpr size_t kStaircases = 3;
    std::vector<std::pair<double, int>> losses;
    for (int index = 0; index < std::ssize(timing_.layers); ++index) {
      const double loss = losses_of(timing_.layers[index], timing_).padding;
      if (loss > 0) losses.emplace_back(-loss, index);
    }
    std::sort(losses.begin(), losses.end());
    losses.resize(std::min(losses.size(), kStaircases));
    for (const auto& [loss, index] : losses) {
      Experimenter(isolate(graph_, index, whole_->program()), timing_.layers[index], timing_,
                   device_, bench)
          .add_staircase();
      bench.run();
    }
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

/// The layers to time together, as (network, layer): a layer with what replaced it.
std::vector<std::vector<std::pair<int, int>>> layer_groups(std::vector<NetworkTimer>& timers) {
  std::vector<std::vector<std::pair<int, int>>> groups;
  if (timers.size() == 1) {
    for (int index = 0; index < std::ssize(timers[0].timing().layers); ++index)
      groups.push_back({{0, index}});
    return groups;
  }
  for (const Pair& pair : pair_layers(timers[0].timing().layers, timers[1].timing().layers)) {
    auto& group = groups.emplace_back();
    if (pair.original >= 0) group.emplace_back(0, pair.original);
    for (const int part : pair.parts) group.emplace_back(1, part);
  }
  return groups;
}

void time_wholes(std::vector<NetworkTimer>& timers, const TimingRequest& request) {
  Bench forward(request.whole);
  for (NetworkTimer& timer : timers) timer.add_forward(forward);
  forward.run();
  Bench others({.min_samples = std::min(request.whole.min_samples, 7),
                .max_samples = request.whole.max_samples});
  for (NetworkTimer& timer : timers) timer.add_gpu_variants(others);
  others.run();
  for (NetworkTimer& timer : timers) timer.add_backward(others);
  others.run();
  for (const int batch : request.batches) {
    for (NetworkTimer& timer : timers) timer.add_batch(batch, others);
    others.run();
  }
  for (NetworkTimer& timer : timers) timer.time_input_wait();
}

}  // namespace

std::vector<NetworkTiming> time_networks(const std::vector<const Graph*>& networks,
                                         const TimingRequest& request, Context& context) {
  std::vector<NetworkTimer> timers;
  timers.reserve(networks.size());
  for (const Graph* graph : networks) timers.emplace_back(*graph, request, context);
  time_wholes(timers, request);
  for (NetworkTimer& timer : timers) {
    if (!request.layers) break;
    timer.describe_layers();
    timer.time_layers_share();
  }
  const Roofline roofline = request.experiments && !context.device->predicts_only()
                                ? measure_roofline(*context.device, request.execution)
                                : Roofline{};
  for (NetworkTimer& timer : timers) timer.timing().roofline = roofline;

  const auto groups = layer_groups(timers);
  Stage stage(context.log, "Time", static_cast<double>(groups.size()));
  Bench bench(request.layer, context.memory / 8);
  for (const auto& group : groups) {
    for (const auto& [network, index] : group) timers[network].add_layer(index, bench);
    bench.run();
    stage.advance();
  }
  std::vector<NetworkTiming> timings;
  for (NetworkTimer& timer : timers) {
    timer.time_staircases(bench);
    timings.push_back(std::move(timer.timing()));
  }
  cancel_drift_of_layers(timings);
  return timings;
}

}  // namespace prune
