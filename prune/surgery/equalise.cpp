#include "prune/surgery/equalise.h"

#include <algorithm>
#include <cmath>

#include "prune/surgery/groups.h"
#include "prune/surgery/integer_part.h"
#include "prune/surgery/names.h"
#include "prune/surgery/weights.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Whether a factor on each channel of `value` comes out of the node as it went in.
bool passes_factors(const Node& node, ValueId value) {
  const bool multiplies =
      node.is<Gate>() || (node.is<Eltwise>() && node.as<Eltwise>()->kind == Eltwise::Kind::product);
  return (multiplies && node.input() == value && std::ranges::count(node.inputs, value) == 1) ||
         (node.is<Slice>() && node.as<Slice>()->axes[kChannels] == Slice::Range{}) ||
         (node.is<Pick>() && node.as<Pick>()->axis != kChannels);
}

/// Where a layer's output is multiplied by a clipped line of itself, the lowest that matters.
float floor_of(const Graph& graph, const Junction& junction) {
  for (const int index : junction.readers) {
    const Node& line = graph.nodes[index];
    const int next = graph.sole_consumer(line.output());
    if (line.is<Convolution>() && is_depthwise(graph, line) &&
        line.as<Convolution>()->window.taps() == 1 && line.bias() != nullptr && next >= 0 &&
        only_clips(graph.nodes[next]))
      return std::min(-line.bias()[0] / line.weight().data()[0], 0.0F);
  }
  return junction.floor;
}

/// Adds the layers that a value reaches. Returns whether it reaches nothing that minds its size.
bool follow(const Graph& graph, ValueId value, Junction& junction) {
  if (graph.is_output(value)) return false;
  for (const int index : graph.consumers(value)) {
    const Node& node = graph.nodes[index];
    if (!is_runnable(graph, node) || graph.shares_parameters(node)) return false;
    if (node.is_linear() || node.is<Scale>()) {
      junction.readers.push_back(index);
      continue;
    }
    const auto* activation = node.as<Activation>();
    const bool clips = activation != nullptr && activation->kind == Activation::Kind::ramp &&
                       activation->zeroes_negatives() && activation->ramp.slope == 1;
    const bool rectifies = clips || node.is<PRelu>() ||
                           (activation != nullptr && activation->kind == Activation::Kind::relu);
    if (!rectifies && !passes_factors(node, value) && !node.is<Pooling>() && !node.is<Resize>() &&
        !node.is<Dropout>() && !node.is<Flatten>())
      return false;
    if (clips) junction.ceiling = std::min(junction.ceiling, activation->ramp.high);
    if (rectifies && graph.sole_consumer(junction.value) == index) junction.value = node.output();
    if (!follow(graph, node.output(), junction)) return false;
  }
  return true;
}

/// Calls visit(channel, weights) with each filter's weights on each of so many input channels.
template <class Visit>
void for_each_input_channel(Node& layer, int channels, Visit visit) {
  const std::span<float> weight = layer.parameters[0].tensor.mutable_values();
  const int64_t outputs = layer.weight().dims()[0];
  const int groups = layer.is<Scale>() ? channels : groups_of(layer);
  const int own = channels / groups;
  const int64_t taps = std::ssize(weight) / outputs / own;
  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t first = output / (outputs / groups) * own;
    for (int c = 0; c < own; ++c) visit(first + c, weight.subspan((output * own + c) * taps, taps));
  }
}

}  // namespace

std::vector<Junction> junctions_of(const Graph& graph, const std::vector<int>& layers) {
  std::vector<Junction> junctions;
  for (const int layer : layers) {
    Junction junction{layer, graph.nodes[layer].output()};
    if (!graph.shares_parameters(graph.nodes[layer]) && follow(graph, junction.value, junction) &&
        !junction.readers.empty()) {
      junction.floor = floor_of(graph, junction);
      junctions.push_back(std::move(junction));
    }
  }
  return junctions;
}

bool would_be_junction(const Graph& graph, ValueId value) {
  Junction junction{graph.producer(value), value};
  return follow(graph, value, junction) && !junction.readers.empty();
}

ValueId insert_scale(Graph& graph, ValueId value) {
  const std::string name = unused_name(graph, graph.values[value].name + "_rescaled");
  const ValueId scaled = graph.add_value(name, graph.shape(value));
  for (Node& node : graph.nodes) std::ranges::replace(node.inputs, value, scaled);
  graph.nodes.insert(
      graph.nodes.begin() + graph.producer(value) + 1,
      Node{name, Scale{}, {value}, {scaled}, {{Tensor({graph.shape(value).c}, 1.0F)}}});
  return scaled;
}

void equalise(Graph& graph, const Junction& junction, const std::vector<float>& ranges) {
  constexpr float kMostFactor = 32;
  constexpr float kHeadroom = 1.25F;  // Other images will reach further.
  const auto channels = static_cast<int>(ranges.size());
  // A depthwise filter has a scale of its own. Any other's weights share theirs across the
  // channels, so they take half of the unevenness (Xiao et al., arXiv 2211.10438).
  std::vector<float> weights(channels);
  for (const int reader : junction.readers) {
    if (graph.nodes[reader].is<Scale>() || is_depthwise(graph, graph.nodes[reader])) continue;
    for_each_input_channel(graph.nodes[reader], channels, [&](int64_t c, std::span<float> taps) {
      for (const float tap : taps) weights[c] += tap * tap;
    });
  }
  const float widest = std::ranges::max(ranges);
  const float heaviest = std::ranges::max(weights);
  if (!(widest > 0 && std::isfinite(widest) && std::isfinite(heaviest))) return;
  std::vector<float> factors(channels);
  for (int c = 0; c < channels; ++c) {
    const float room = widest / std::max(ranges[c], widest / kMostFactor);
    const float factor =
        heaviest > 0 ? std::sqrt(room * std::max(std::sqrt(weights[c] / heaviest), 1 / kMostFactor))
                     : room;
    // A channel that these images never woke may be as large as any when others do.
    factors[c] = ranges[c] > 0 ? factor : std::min(factor, 1.0F);
    if (std::isfinite(junction.ceiling))
      factors[c] = std::max(std::min(factors[c], junction.ceiling / (kHeadroom * ranges[c])), 1.0F);
  }
  for (Parameter& parameter : graph.nodes[junction.layer].parameters) {
    const std::span<float> values = parameter.tensor.mutable_values();
    for (size_t i = 0; i < values.size(); ++i) values[i] *= factors[i / (values.size() / channels)];
  }
  for (const int reader : junction.readers) {
    for_each_input_channel(graph.nodes[reader], channels, [&](int64_t c, std::span<float> taps) {
      for (float& tap : taps) tap /= factors[c];
    });
  }
}

}  // namespace prune
