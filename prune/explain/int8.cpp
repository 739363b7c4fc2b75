#include "prune/explain/int8.h"

#include <fmt/core.h>

#include <algorithm>

#include "prune/context/numbers.h"
#include "prune/latency/int8_layers.h"
#include "prune/surgery/integer_part.h"
#include "runtime/cpu/processor.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

/// In floats, and in int8.
std::pair<double, double> times_of(Runtime& runtime, const Graph& layer) {
  const int batch = runtime.platform().batch;
  const std::vector<Measurement> measured =
      measure({runtime.prepare(layer, batch).run,
               runtime.prepare_among_integers(in_int8(layer), batch).run},
              {0.03, 0.03});
  return {measured[0].summary.median, measured[1].summary.median};
}

/// Whether it is a ReLU that the rounding after it does for nothing.
bool is_absorbed(const Graph& graph, int index) {
  const Node& node = graph.nodes[index];
  const int before = graph.producer(node.input());
  return only_clips(node) && before >= 0 && graph.sole_consumer(node.input()) == index &&
         (graph.nodes[before].is_linear() || graph.nodes[before].is<Eltwise>());
}

/// In ONNX Runtime: whether all that it reads is rounded, and what it gives is too, at once or
/// after a ReLU.
bool runs_in_integers(const Graph& graph, int index) {
  const Node& node = graph.nodes[index];
  if (is_absorbed(graph, index)) return runs_in_integers(graph, graph.producer(node.input()));
  if ((!node.is_int8() && !carries_integers(graph, node)) ||
      !std::ranges::all_of(node.inputs,
                           [&](ValueId input) { return graph.levels_of(input) != nullptr; }))
    return false;
  if (node.is<Dense>() || (node.is<Convolution>() && node.as<Convolution>()->per_token))
    return true;
  int next = graph.sole_consumer(node.output());
  if (next >= 0 && is_absorbed(graph, next)) next = graph.sole_consumer(graph.nodes[next].output());
  return next >= 0 && graph.nodes[next].is<Quantise>();
}

void add_float_layer(Runtime& runtime, const Graph& graph, int index,
                     std::vector<Finding>& findings) {
  Graph layer = graph.extract({index});
  layer.nodes[0].parameters[0].scales.clear();
  const auto [in_floats, in_bytes] = times_of(runtime, layer);
  if (in_bytes > 0.9 * in_floats) return;
  const bool is_unfused = graph.nodes[index].is_int8();
  findings.push_back(
      {cause::kFloatLayer, graph.nodes[index].name,
       fmt::format(
           "{}It takes {} ms in floats, and {} in int8.",
           is_unfused ? "Its weights are int8, but its input or output is not rounded. " : "",
           milliseconds_text(in_floats), milliseconds_text(in_bytes)),
       "If its accuracy can be spared, give it {int8: true} under 'layers'.", in_floats - in_bytes,
       true});
}

/// A multiplication by ones only stands in front of the layer that matters.
int past_fence(const Graph& graph, int index) {
  const Node& node = graph.nodes[index];
  const int next = graph.sole_consumer(node.output());
  const bool is_fence = node.is<Scale>() && node.parameters.size() == 1 &&
                        std::ranges::count(node.weight().values(), 1.0F) == node.weight().size();
  return is_fence && next >= 0 ? next : index;
}

}  // namespace

std::vector<Finding> int8_findings(Runtime& runtime, const Graph& graph) {
  // OpenVINO needs only a layer's input rounded, and converts inside its kernels.
  const bool converts_apart = runtime.platform().runtime != "openvino";
  const auto is_integer = [&](int index) {
    if (index < 0) return false;
    const Node& node = graph.nodes[index];
    return converts_apart ? runs_in_integers(graph, index)
                          : node.is_int8() && levels_reaching(graph, node.input()) != nullptr;
  };
  const double ms_for_a_number = conversion_ms(runtime);
  std::vector<Finding> findings;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (may_be_int8(graph, node) && !is_integer(index))
      add_float_layer(runtime, graph, index, findings);
    if (!node.is<Quantise>() || !converts_apart) continue;
    const int64_t numbers = graph.shape(node.output()).size();
    const auto add_conversion = [&](int beside, const char* direction) {
      findings.push_back(
          {cause::kConversion, graph.nodes[beside].name,
           fmt::format("It runs in floats, so {} numbers of each image are converted {} it.",
                       with_commas(numbers), direction),
           "Quantise both sides of it, or neither. A ReLU needs no conversion, where other "
           "activations may.",
           ms_for_a_number * static_cast<double>(numbers)});
    };
    // The image itself must be converted once in any case.
    if (const int before = graph.producer(node.input()); before >= 0 && !is_integer(before))
      add_conversion(before, "after");
    const std::vector<int> readers = graph.consumers(node.output());
    if (const auto reader = std::ranges::find_if_not(readers, is_integer); reader != readers.end())
      add_conversion(past_fence(graph, *reader), "before");
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::ms);
  if (!cpu::has_byte_dot_product()) {
    const auto [in_floats, in_bytes] = times_of(
        runtime, one_layer({128, 28, 28}, Convolution{128, Window::square(3, 1, 1)}, true));
    findings.insert(
        findings.begin(),
        {cause::kNoVnni, "",
         fmt::format("This processor has no VNNI, so a product of bytes takes three instructions "
                     "in place of one. A large convolution is {:.1f} times faster in int8 here.",
                     in_floats / in_bytes),
         "Time the model on the processor that will run it. If that is this one, let a target of "
         "time mix int8 with the other methods."});
  }
  return findings;
}

}  // namespace prune
