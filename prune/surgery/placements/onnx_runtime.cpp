// ONNX Runtime runs a node in integers only if all that it reads and gives is rounded. Between two
// int8 layers, it pays to keep the sums, poolings and the like in integers too.

#include <algorithm>

#include "prune/surgery/integer_part.h"
#include "prune/surgery/names.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// By node: whether it is a ReLU that the rounding after it does for nothing.
std::vector<bool> absorbed_nodes(const Wiring& wiring) {
  const std::vector<Node>& nodes = wiring.graph.nodes;
  std::vector<bool> is_absorbed(nodes.size());
  for (const Node& node : nodes) {
    const int next = wiring.sole_consumers[node.output()];
    if ((node.is_linear() || node.is<Eltwise>()) && next >= 0 && only_clips(nodes[next]))
      is_absorbed[next] = true;
  }
  return is_absorbed;
}

/// By value: whether it leads to one of the layers through nodes that carry integers.
std::vector<bool> wanted_by(const std::vector<bool>& layers, const Graph& graph,
                            const std::vector<bool>& is_absorbed) {
  std::vector<bool> wanted(graph.values.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (!layers[index] &&
        !(wanted[node.output()] && (is_absorbed[index] || carries_integers(graph, node))))
      continue;
    for (const ValueId input : node.inputs) wanted[input] = true;
  }
  return wanted;
}

IntegerPart place_on_every_side(const Wiring& wiring, const std::vector<int>& layers) {
  const Graph& graph = wiring.graph;
  IntegerPart part{std::vector<bool>(graph.nodes.size()),
                   std::vector<ValueId>(graph.values.size(), -1)};
  for (const int layer : layers) part.nodes[layer] = true;
  const std::vector<bool> is_absorbed = absorbed_nodes(wiring);
  const std::vector<bool> wanted = wanted_by(part.nodes, graph, is_absorbed);
  std::vector<bool> is_integer(graph.values.size());  // As its producer gives it.
  std::vector<bool> is_converted(graph.values.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (is_absorbed[index]) continue;
    if (wanted[node.output()] && carries_integers(graph, node))
      part.nodes[index] =
          std::ranges::any_of(node.inputs, [&](ValueId input) { return is_integer[input]; });
    for (const ValueId input : node.inputs) {
      if (part.nodes[index] && part.leaders[input] < 0) part.leaders[input] = input;
      if (part.nodes[index] == is_integer[input] || is_converted[input]) continue;
      is_converted[input] = true;
      part.conversions.emplace_back(input, index);
    }
    if (!part.nodes[index]) continue;
    ValueId output = node.output();
    if (const int next = wiring.sole_consumers[output]; next >= 0 && is_absorbed[next]) {
      part.nodes[next] = true;
      output = graph.nodes[next].output();
    }
    // A product of matrices can give floats, and a convolution cannot.
    if (!wanted[output] && (node.is<Dense>() || node.as<Convolution>()->per_token)) continue;
    is_integer[output] = true;
    part.leaders[output] = keeps_levels(node) ? part.leaders[node.input()] : output;
    // What is only concatenated is rounded once, and not twice.
    for (const ValueId input : node.is<Concat>() ? node.inputs : std::vector<ValueId>()) {
      if (wiring.sole_consumers[input] != index || part.leaders[input] != input) continue;
      std::ranges::replace(part.leaders, input, output);
    }
  }

  for (ValueId value = 0; value < std::ssize(part.leaders); ++value) {
    if (part.leaders[value] == value) part.measured.push_back(value);
  }
  return part;
}

/// Spells the nodes that have no integer kernel with those that have one.
class Respeller {
 public:
  /// `layers` are their outputs.
  Respeller(Graph& graph, std::vector<ValueId>& layers) : graph_(graph), layers_(layers) {}

  void run() && {
    for (const Node& node : graph_.nodes) add(node);
    graph_.nodes = std::move(nodes_);
  }

 private:
  void add(Node node) {
    // It would make a Gemm of a MatMul and its bias itself, and run that in floats.
    if (auto* op = std::get_if<Convolution>(&node.op); op != nullptr && op->per_token)
      op->as_one_matrix = contains(layers_, node.output());
    const auto* activation = node.as<Activation>();
    const bool follows_layer = !node.inputs.empty() && is_of_integer_convolution(node.input());
    // A ReduceMean has no kernel, and the GlobalAveragePool that we would write has.
    if (node.is<Pooling>() && node.as<Pooling>()->global &&
        node.as<Pooling>()->kind == Pooling::Kind::average && graph_.shape(node.input()).h > 1 &&
        is_of_integer_convolution(nearest_layer_output(node.input())))
      node.source_op.reset();
    if (follows_layer && node.is<Function>() && node.as<Function>()->kind == Function::Kind::swish)
      return multiply_by(append(node, "_gate", Activation{Activation::Kind::sigmoid}, node.input()),
                         node);
    if (follows_layer && activation != nullptr &&
        activation->kind == Activation::Kind::hard_swish) {
      const ValueId line = add_line(node, Ramp::hard_sigmoid());
      return multiply_by(append(node, "_gate", clip_at(1), line), node);
    }
    if (follows_layer && activation != nullptr && activation->kind == Activation::Kind::ramp &&
        activation->ramp.low == 0 && !only_clips(node)) {
      node.inputs = {add_line(node, activation->ramp)};
      node.op = clip_at(activation->ramp.high);
      node.source.clear();
    }
    nodes_.push_back(std::move(node));
  }

  /// Going back along first inputs.
  ValueId nearest_layer_output(ValueId value) const {
    const int index = graph_.producer(value);
    return index < 0 || graph_.nodes[index].is_linear()
               ? value
               : nearest_layer_output(graph_.nodes[index].input());
  }

  bool is_of_integer_convolution(ValueId value) const {
    if (!contains(layers_, value)) return false;
    const auto* op = graph_.nodes[graph_.producer(value)].as<Convolution>();
    return op != nullptr && !op->per_token;
  }

  static Activation clip_at(float high) {
    return {.kind = Activation::Kind::ramp, .ramp = {1, 0, 0, high}};
  }

  ValueId append(const Node& beside, const char* suffix, Operator op, ValueId input) {
    const std::string name = unused_name(graph_, beside.name + suffix);
    const ValueId output = graph_.add_value(name, graph_.shape(input));
    nodes_.push_back({name, std::move(op), {input}, {output}});
    return output;
  }

  /// A ramp's straight part, as a depthwise layer of one tap. Unlike a product with a constant,
  /// that has a factor for each channel, so the layer before can still be equalised.
  ValueId add_line(const Node& node, const Ramp& ramp) {
    const int channels = graph_.shape(node.input()).c;
    layers_.push_back(append(node, "_line", Convolution{channels, {}, channels}, node.input()));
    nodes_.back().parameters = {{Tensor({channels, 1, 1, 1}, ramp.slope)},
                                {Tensor({channels}, ramp.offset)}};
    return layers_.back();
  }

  void multiply_by(ValueId gate, const Node& node) {
    nodes_.push_back(
        {node.name, Eltwise{Eltwise::Kind::product, {}}, {node.input(), gate}, node.outputs});
  }

  Graph& graph_;
  std::vector<ValueId>& layers_;
  std::vector<Node> nodes_;
};

void respell_for_integer_kernels(Graph& graph, std::vector<int>& layers) {
  keeping_track_of(graph, layers, [&] { Respeller(graph, layers).run(); });
}

}  // namespace

const PlacementRules kOnnxRuntimePlacement{place_on_every_side, respell_for_integer_kernels, false};

}  // namespace prune
