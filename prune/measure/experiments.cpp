#include "prune/measure/experiments.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/cpu/cpu_device.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

int rounded(int width, int multiple, bool up) {
  return (width + (up ? multiple - 1 : 0)) / multiple * multiple;
}

}  // namespace

Roofline measure_roofline(Device& device, const Execution& execution) {
  const bool gpu = device.is_gpu();
  const Graph product = one_layer({256, 28, 28}, Convolution{256, Window::square(3, 1, 1)});
  const Graph stream = one_layer({64, 512, 256}, Activation{});
  Execution large = execution;
  large.batch = gpu ? 32 : 1;
  Roofline roofline;
  Bench bench({0.05, 0.02, 5, 30});
  const auto add = [&](const Graph& graph, double work, double& rate) {
    const TimedProgram program(device, graph, large);
    bench.add(program.forward(), 0,
              [work = work * large.batch, &rate](const Measurement& measured) {
                rate = work / measured.summary.q1 / 1e6;
              });
  };
  const double flops = 2.0 * static_cast<double>(costs_of(product).conv_macs);
  add(product, flops, roofline.gflops);
  add(stream, (execution.halves ? 4.0 : 8.0) * static_cast<double>(stream.shape(0).size()),
      roofline.gbytes_per_second);
  if (!gpu) {
    large.algorithm = "direct";
    add(product, flops, roofline.direct_gflops);
    large.algorithm = cpu::kPlainAlgorithm;
    add(product, flops, roofline.gemm_gflops);
  }
  bench.run();
  return roofline;
}

Graph Experimenter::twin(Shape input, int outputs, const Window& window) const {
  const bool depthwise = layer_.groups > 1;
  if (depthwise) input.c = outputs;
  return one_layer(
      input,
      Convolution{outputs, window, depthwise ? outputs : 1, alone_.nodes[0].parameters.size() > 1},
      alone_.nodes.size() > 1);
}

int Experimenter::rounded_inputs(int multiple, bool up) const {
  return layer_.input.c <= 3 ? layer_.input.c : rounded(layer_.input.c, multiple, up);
}

Execution Experimenter::under_chosen_algorithm() const {
  Execution execution = timing_.execution;
  if (layer_.is_convolution()) execution.algorithm = layer_.chosen;
  return execution;
}

void Experimenter::add(const char* kind, const Graph& graph, const Execution& execution) {
  const Node& node = graph.nodes[0];
  const Experiment experiment{kind, graph.shape(node.input()).c, graph.shape(node.output()).c,
                              execution.batch, costs_of(graph).macs()};
  try {
    const TimedProgram program(device_, graph, execution);
    bench_.add(program.forward(), program.bytes(),
               [&layer = layer_, experiment](const Measurement& measured) {
                 layer.experiments.emplace_back(experiment).ms = measured.summary;
               });
  } catch (const Unsupported& failure) {
    device_.warn("layer '" + layer_.name + "': an experiment was left out: " + failure.what());
  }
}

void Experimenter::add_all() {
  if (layer_.macs == 0) return;
  add_batches();
  add_denormals();
  if (!layer_.has_free_widths()) return;
  add(experiment::kLaunch, twin({1, 1, 1}, 1, {}), under_chosen_algorithm());
  add_alignment();
  add_traffic();
  timing_.is_gpu() ? add_for_gpu() : add_doubled();
}

void Experimenter::add_alignment() {
  const int multiple = timing_.channel_multiple();
  const int tile = 4 * multiple;
  const auto aligned = [&](bool up, int step, const Window& window) {
    return twin({rounded_inputs(multiple, up), layer_.input.h, layer_.input.w},
                rounded(layer_.output.c, step, up), window);
  };
  if (rounded_inputs(multiple, true) != layer_.input.c || layer_.output.c % multiple != 0) {
    add(experiment::kWider, aligned(true, multiple, layer_.window), timing_.execution);
    if (rounded_inputs(multiple, false) > 0 && layer_.output.c >= multiple)
      add(experiment::kNarrower, aligned(false, multiple, layer_.window), timing_.execution);
  }
  const AlgorithmTiming* chosen = layer_.find(layer_.chosen);
  if (chosen == nullptr || chosen->plain) return;
  // Far below one tile, a wider layer would also do more arithmetic for each byte.
  const int widest = layer_.output.c > tile / 2 && layer_.groups == 1 ? tile : multiple;
  if (rounded(layer_.output.c, widest, true) > rounded(layer_.output.c, multiple, true))
    add(experiment::kTiled, aligned(true, tile, layer_.window), timing_.execution);
  if (layer_.window.taps() > 3) return;
  Window square = layer_.window;
  for (WindowAxis* axis : {&square.y, &square.x}) {
    if (axis->size == 1) *axis = {3, axis->stride, axis->pad + 1};
  }
  add(experiment::kSquareKernel, aligned(true, widest, square), under_chosen_algorithm());
}

/// The plain algorithm moves its data and multiplies in turn, so each side can be timed with next
/// to no arithmetic. Other algorithms overlap the two, and only the roofline bounds them.
void Experimenter::add_traffic() {
  const AlgorithmTiming* chosen = layer_.find(layer_.chosen);
  if (chosen == nullptr || !chosen->plain || layer_.groups > 1) return;
  add(experiment::kReading, twin(layer_.input, 1, layer_.window), under_chosen_algorithm());
  add(experiment::kWriting, twin({1, layer_.output.h, layer_.output.w}, layer_.output.c, {}),
      under_chosen_algorithm());
}

/// A wide layer spends nearly all of its time on its MACs, and would take long to time.
void Experimenter::add_doubled() {
  constexpr int kWidest = 128;
  const Shape& input = layer_.input;
  const AlgorithmTiming* chosen = layer_.find(layer_.chosen);
  if (chosen == nullptr || chosen->plain || layer_.groups > 1 || input.c <= 3 ||
      std::max(input.c, layer_.output.c) > kWidest)
    return;
  add(experiment::kDoubled,
      twin({2 * input.c, input.h, input.w}, 2 * layer_.output.c, layer_.window),
      under_chosen_algorithm());
}

void Experimenter::add_for_gpu() {
  if (!layer_.unfused.empty()) {
    add(experiment::kBare,
        one_layer(layer_.input, Convolution{layer_.output.c, layer_.window, layer_.groups, false}),
        timing_.execution);
  }
  std::set<int> heights;
  for (const int eighths : {5, 6, 7}) heights.insert(layer_.input.h * eighths / 8);
  for (const int height : heights) {
    if (height >= layer_.window.y.span())
      add(experiment::kShorter,
          twin({layer_.input.c, height, layer_.input.w}, layer_.output.c, layer_.window),
          timing_.execution);
  }
  // It reads half of the numbers, and writes half.
  constexpr int kWidth = 64;
  const int64_t numbers =
      layer_.input.size() + layer_.output.size() + layer_.parameters / timing_.execution.batch;
  add(experiment::kStreaming,
      one_layer({kWidth, static_cast<int>(numbers / (2 * kWidth) + 1), 1}, Activation{}),
      timing_.execution);
}

void Experimenter::add_batches() {
  constexpr double kFullMs = 0.5;  // Arithmetic for this long fills any device.
  constexpr int64_t kMostBytes = 64 << 20;
  Execution execution = under_chosen_algorithm();
  while (timing_.roofline.arithmetic_ms(layer_.macs * execution.batch) < kFullMs &&
         execution.batch < 64 * timing_.execution.batch &&
         16 * (layer_.input.size() + layer_.output.size()) * execution.batch < kMostBytes) {
    execution.batch *= 4;
    add(experiment::kBatch, alone_, execution);
  }
}

void Experimenter::add_denormals() {
  if (alone_.nodes[0].parameters.empty()) return;
  const std::span<const float> weights = alone_.nodes[0].weight().values();
  if (timing_.is_gpu() || std::none_of(weights.begin(), weights.end(),
                                       [](float w) { return w != 0 && std::abs(w) < 1e-30F; }))
    return;
  Execution execution = under_chosen_algorithm();
  execution.flush_denormals = false;
  add(experiment::kDenormals, alone_, execution);
}

void Experimenter::add_staircase() {
  const int multiple = timing_.channel_multiple();
  const int above = rounded(layer_.output.c, multiple, true);
  std::set<int> widths{layer_.output.c};
  for (int step = std::max(above - 2 * multiple, 0); step <= above; step += multiple)
    widths.insert({step + 1, step + multiple / 2, step + multiple});
  for (const int width : widths)
    add(experiment::kWidth, twin(layer_.input, width, layer_.window), timing_.execution);
}

void Experimenter::find_tensor_core_widths() {
  const AlgorithmTiming* chosen = layer_.find(layer_.chosen);
  if (!timing_.is_gpu() || !layer_.has_free_widths() ||
      (chosen != nullptr && chosen->tensor_cores && !chosen->pads))
    return;
  for (const int multiple : {4, 8, 16, 32}) {
    const Graph wider = twin({rounded_inputs(multiple, true), layer_.input.h, layer_.input.w},
                             rounded(layer_.output.c, multiple, true), layer_.window);
    const std::vector<Algorithm> ranked =
        device_.algorithms(wider, wider.nodes[0], timing_.execution);
    const auto first = std::find_if(ranked.begin(), ranked.end(), [&](const Algorithm& a) {
      return timing_.execution.allows(a);
    });
    if (first == ranked.end() || !first->tensor_cores || first->pads) continue;
    return layer_.experiments.push_back({experiment::kTensorCores, wider.shape(0).c,
                                         wider.shape(1).c, timing_.execution.batch,
                                         costs_of(wider).macs()});
  }
}

}  // namespace prune
