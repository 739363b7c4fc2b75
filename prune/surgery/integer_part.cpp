#include "prune/surgery/integer_part.h"

#include <algorithm>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Whether its output has only numbers that its input has.
bool keeps_levels(const Node& node) {
  const auto* resize = node.as<Resize>();
  return node.is<Slice>() || node.is<Pick>() || node.is<Rearrange>() || node.is<Flatten>() ||
         node.is<Dropout>() ||
         (node.is<Pooling>() && node.as<Pooling>()->kind == Pooling::Kind::max) ||
         (resize != nullptr && resize->mode != Resize::Mode::linear &&
          resize->mode != Resize::Mode::cubic);
}

bool only_clips(const Node& node) {
  const auto* op = node.as<Activation>();
  return op != nullptr && op->zeroes_negatives() && op->ramp.slope == 1;
}

}  // namespace

bool may_be_int8(const Graph& graph, const Node& node) {
  return node.is_linear() && is_runnable(graph, node);
}

bool carries_integers(const Graph& graph, const Node& node) {
  if (!is_runnable(graph, node)) return false;
  if (const auto* op = node.as<Eltwise>())
    return op->kind != Eltwise::Kind::max && node.inputs.size() == 2 && op->coefficient(0) == 1 &&
           op->coefficient(1) == 1;
  if (const auto* op = node.as<Activation>())
    return op->kind == Activation::Kind::sigmoid || op->kind == Activation::Kind::relu;
  return keeps_levels(node) || node.is<Pooling>() || node.is<Gate>() || node.is<Concat>();
}

IntegerParts::IntegerParts(const Graph& graph) : graph_(graph), is_absorbed_(graph.nodes.size()) {
  for (ValueId value = 0; value < std::ssize(graph.values); ++value)
    sole_consumers_.push_back(graph.sole_consumer(value));
  for (const Node& node : graph.nodes) {
    carries_.push_back(carries_integers(graph, node));
    const int next = sole_consumers_[node.output()];
    if ((node.is_linear() || node.is<Eltwise>()) && next >= 0 && only_clips(graph.nodes[next]))
      is_absorbed_[next] = true;
  }
}

std::vector<bool> IntegerParts::wanted_by(const std::vector<bool>& layers) const {
  std::vector<bool> wanted(graph_.values.size());
  for (size_t index = graph_.nodes.size(); index-- > 0;) {
    const Node& node = graph_.nodes[index];
    if (!layers[index] && !((carries_[index] || is_absorbed_[index]) && wanted[node.output()]))
      continue;
    for (const ValueId input : node.inputs) wanted[input] = true;
  }
  return wanted;
}

IntegerPart IntegerParts::of(const std::vector<int>& layers) const {
  IntegerPart part{std::vector<bool>(graph_.nodes.size()),
                   std::vector<ValueId>(graph_.values.size(), -1)};
  for (const int layer : layers) part.nodes[layer] = true;
  const std::vector<bool> wanted = wanted_by(part.nodes);
  std::vector<bool> is_integer(graph_.values.size());  // As its producer gives it.
  std::vector<bool> is_converted(graph_.values.size());
  for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
    const Node& node = graph_.nodes[index];
    if (is_absorbed_[index]) continue;
    if (carries_[index] && wanted[node.output()])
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
    if (const int next = sole_consumers_[output]; next >= 0 && is_absorbed_[next]) {
      part.nodes[next] = true;
      output = graph_.nodes[next].output();
    }
    // A product of matrices can give floats, and a convolution cannot.
    if (!wanted[output] && (node.is<Dense>() || node.as<Convolution>()->per_token)) continue;
    is_integer[output] = true;
    part.leaders[output] = keeps_levels(node) ? part.leaders[node.input()] : output;
    // What is only concatenated is rounded once, and not twice.
    for (const ValueId input : node.is<Concat>() ? node.inputs : std::vector<ValueId>()) {
      if (sole_consumers_[input] != index || part.leaders[input] != input) continue;
      std::ranges::replace(part.leaders, input, output);
    }
  }
  return part;
}

}  // namespace prune
