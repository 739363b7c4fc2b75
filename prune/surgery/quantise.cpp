#include "prune/surgery/quantise.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "prune/surgery/groups.h"
#include "prune/surgery/names.h"
#include "reconstruct/rounding.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Makes the nodes and outputs read each value's stand-in, which takes over what it means.
void rewire(Graph& graph, const std::vector<ValueId>& stand_ins) {
  for (Node& node : graph.nodes) {
    // What warps or samples the image itself is spared the rounding.
    const bool reads_floats = !is_runnable(graph, node);
    for (ValueId& input : node.inputs) {
      if (!reads_floats || !contains(graph.inputs, input)) input = stand_ins[input];
    }
  }
  for (ValueId& output : graph.outputs) output = stand_ins[output];
  for (ValueId value = 0; value < std::ssize(stand_ins); ++value) {
    if (stand_ins[value] == value) continue;
    Value& old = graph.values[value];
    Value& now = graph.values[stand_ins[value]];
    now.meaning = std::exchange(old.meaning, Meaning::unknown);
    now.meaning_is_guessed = old.meaning_is_guessed;
    now.output_name = std::exchange(old.output_name, {});
    now.form = old.form;
  }
}

bool is_pooled_in_floats(const Graph& graph, const IntegerPart& part, ValueId value) {
  const int producer = graph.producer(value);
  const auto* op = producer < 0 ? nullptr : graph.nodes[producer].as<Pooling>();
  return op != nullptr && op->kind == Pooling::Kind::max &&
         part.leaders[graph.nodes[producer].input()] < 0;
}

/// Whether the value is rounded before anything but a ReLU changes its numbers.
bool is_rounded_next(const Graph& graph, const IntegerPart& part, ValueId value) {
  if (part.leaders[value] >= 0) return true;
  const int next = graph.sole_consumer(value);
  return next >= 0 && (only_clips(graph.nodes[next]) || keeps_levels(graph.nodes[next])) &&
         is_rounded_next(graph, part, graph.nodes[next].output());
}

bool was_rounded(const Graph& graph, const IntegerPart& part, ValueId value) {
  if (part.leaders[value] >= 0) return true;
  const int last = graph.producer(value);
  return last >= 0 && keeps_levels(graph.nodes[last]) &&
         was_rounded(graph, part, graph.nodes[last].input());
}

bool is_between_quantisers(const Graph& graph, const IntegerPart& part, size_t index) {
  const Node& node = graph.nodes[index];
  return node.has_filters() && !part.nodes[index] && was_rounded(graph, part, node.input()) &&
         is_rounded_next(graph, part, node.output());
}

/// A multiplication by ones, which keeps ONNX Runtime from two things. It would move a rounding
/// before a pooling, and then pool bytes that are not channels-last, which takes ten times as long.
/// And it would round the weights of a float layer between two quantisers itself, with one scale
/// for all channels.
ValueId add_fence(Graph& graph, ValueId value, std::vector<Node>& nodes) {
  const Value old = graph.values[value];
  const std::string name = unused_name(graph, old.name + "_fenced");
  const ValueId fenced = graph.add_value(name, old.shape);
  graph.values[fenced].form = old.form;
  nodes.push_back({name, Scale{false}, {value}, {fenced}, {{Tensor({old.shape.c}, 1)}}});
  return fenced;
}

}  // namespace

WithQuantisers with_quantisers(const Graph& graph, const IntegerPart& part,
                               const std::vector<Quantise>& levels) {
  WithQuantisers result{graph, first_indices(static_cast<int>(graph.values.size()))};
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (part.leaders[value] >= 0)
      result.stand_ins[value] =
          result.graph.add_value(graph.values[value].name + "_int8", graph.shape(value));
  }
  rewire(result.graph, result.stand_ins);
  std::vector<Node> nodes;
  const auto round = [&](ValueId value) {
    const ValueId rounded = result.stand_ins[value];
    if (rounded == value) return;
    const ValueId source =
        is_pooled_in_floats(graph, part, value) ? add_fence(result.graph, value, nodes) : value;
    nodes.push_back(
        {result.graph.values[rounded].name, levels[part.leaders[value]], {source}, {rounded}});
  };
  std::ranges::for_each(graph.inputs, round);
  // The parts of a Split are written as one node, so nothing may come between them.
  std::vector<ValueId> waiting;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = result.graph.nodes[index];
    if (nodes.empty() || !node.is<Slice>() || node.inputs != nodes.back().inputs)
      std::ranges::for_each(std::exchange(waiting, {}), round);
    if (is_between_quantisers(graph, part, index))
      node.inputs[0] = add_fence(result.graph, node.input(), nodes);
    waiting.push_back(nodes.emplace_back(std::move(node)).output());
  }
  std::ranges::for_each(waiting, round);
  result.graph.nodes = std::move(nodes);
  return result;
}

void round_unfitted(Graph& graph, Node& layer, int levels) {
  Tensor& tensor = layer.parameters[0].tensor;
  const auto outputs = static_cast<int>(tensor.dims()[0]);
  const auto inputs = static_cast<int>(tensor.size() / outputs);
  // Neighbouring pixels are much alike, so the taps of a depthwise filter make up for each other.
  constexpr double kLikeness = 0.7;
  Matrix xx;
  if (is_depthwise(graph, layer)) {
    xx = {inputs, inputs, std::vector<double>(int64_t{inputs} * inputs, kLikeness)};
    for (int i = 0; i < inputs; ++i) xx(i, i) = 1;
  }
  RoundedWeight rounded = round_weight(
      FloatMatrix(outputs, inputs, {tensor.values().begin(), tensor.values().end()}).transposed(),
      xx, levels);
  tensor = {tensor.dims(), rounded.weight.transposed().release()};
  layer.parameters[0].scales = std::move(rounded.scales);
}

void round_biases(Graph& graph) {
  constexpr float kMostSteps = 1 << 30;
  for (Node& node : graph.nodes) {
    const Quantise* levels =
        node.is_int8() && node.bias() != nullptr ? levels_reaching(graph, node.input()) : nullptr;
    if (levels == nullptr) continue;
    const float input_scale = levels->scale;
    const std::span<float> weight = node.parameters[0].tensor.mutable_values();
    const std::span<float> bias = node.parameters[1].tensor.mutable_values();
    const size_t inputs = weight.size() / bias.size();
    for (size_t c = 0; c < bias.size(); ++c) {
      float& scale = node.parameters[0].scales[c];
      if (const float least = std::max(std::abs(bias[c]) / kMostSteps, 1e-30F) / input_scale;
          scale < least) {
        scale = least;
        for (float& value : weight.subspan(c * inputs, inputs))
          value = std::nearbyint(value / scale) * scale;
      }
      bias[c] = std::nearbyint(bias[c] / (scale * input_scale)) * (scale * input_scale);
    }
    // Layers that shared their weights now differ a little.
    for (Parameter& parameter : node.parameters) parameter.shared_as.clear();
  }
}

Graph quantised_for_timing(Graph graph, std::vector<int> layers, Placement placement,
                           bool symmetric) {
  // After a ReLU the lowest level is zero, and a runtime then drops the ReLU.
  constexpr float kScale = 1.0F / 64;
  const PlacementRules& rules = rules_of(placement);
  rules.respell(graph, layers);
  const IntegerPart part = rules.place(Wiring(graph), layers);
  std::vector levels(graph.values.size(), Quantise{kScale, symmetric ? 0 : 128, symmetric});
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    Node& node = graph.nodes[index];
    const auto is_positive = [&](ValueId input) { return levels[input].zero_point == 0; };
    if (only_clips(node))
      levels[node.output()] = {std::min(kScale, node.as<Activation>()->ramp.high / 255), 0,
                               symmetric};
    if (node.is<Concat>() && std::ranges::all_of(node.inputs, is_positive))
      levels[node.output()].zero_point = 0;
    if (contains(layers, index)) round_unfitted(graph, node, kByteLevels / 2);
  }
  for (const ValueId value : part.symmetric) levels[value] = {kScale, 0, true};
  return with_quantisers(graph, part, levels).graph;
}

std::vector<int> pieces_in(const Graph& graph, const Graph& original,
                           const std::vector<int>& layers) {
  std::set<int> pieces;
  for (const int layer : layers) {
    int index = graph.producer(original.nodes[layer].output());
    // An output that is enlarged again comes from a new value, as do the later pieces of a split.
    while (index >= 0) {
      const Node& node = graph.nodes[index];
      if (node.is_linear()) pieces.insert(index);
      const int before = graph.producer(node.input());
      index = node.input() >= std::ssize(original.values) && before >= 0 &&
                      graph.nodes[before].name.starts_with(original.nodes[layer].name)
                  ? before
                  : -1;
    }
  }
  return {pieces.begin(), pieces.end()};
}

}  // namespace prune
