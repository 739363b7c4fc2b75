#include "prune/surgery/integer_part.h"

#include <algorithm>

#include "runtime/graph/shapes.h"

namespace prune {

bool may_be_int8(const Graph& graph, const Node& node) {
  return node.is_linear() && is_runnable(graph, node);
}

bool keeps_levels(const Node& node) {
  const auto* resize = node.as<Resize>();
  return node.is<Slice>() || node.is<Pick>() || node.is<Rearrange>() || node.is<Flatten>() ||
         node.is<Dropout>() ||
         (node.is<Pooling>() && node.as<Pooling>()->kind == Pooling::Kind::max) ||
         (resize != nullptr && resize->mode != Resize::Mode::linear &&
          resize->mode != Resize::Mode::cubic);
}

bool reads_probabilities(const Graph& graph, const Node& layer) {
  int index = graph.producer(layer.input());
  while (index >= 0 && keeps_levels(graph.nodes[index]))
    index = graph.producer(graph.nodes[index].input());
  return index >= 0 && graph.nodes[index].is<Softmax>();
}

bool only_clips(const Node& node) {
  const auto* op = node.as<Activation>();
  return op != nullptr && op->zeroes_negatives() && op->ramp.slope == 1;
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

const Quantise* levels_reaching(const Graph& graph, ValueId value) {
  const int index = graph.producer(value);
  if (index < 0) return nullptr;
  const Node& node = graph.nodes[index];
  if (node.is<Quantise>()) return node.as<Quantise>();
  if (!keeps_levels(node) && !node.is<Concat>()) return nullptr;
  const Quantise* first = levels_reaching(graph, node.input());
  const auto is_alike = [&](ValueId input) {
    const Quantise* own = levels_reaching(graph, input);
    return own != nullptr && *own == *first;
  };
  return first != nullptr && std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_alike)
             ? first
             : nullptr;
}

Wiring::Wiring(const Graph& of) : graph(of) {
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    producers.push_back(graph.producer(value));
    sole_consumers.push_back(graph.sole_consumer(value));
  }
}

const PlacementRules& rules_of(Placement placement) {
  return *std::array{&kOnnxRuntimePlacement, &kTensorRtPlacement, &kOpenVinoPlacement}.at(
      static_cast<int>(placement));
}

void keeping_track_of(Graph& graph, std::vector<int>& layers, const std::function<void()>& change) {
  for (int& layer : layers) layer = graph.nodes[layer].output();
  change();
  for (int& layer : layers) layer = graph.producer(layer);
  std::ranges::sort(layers);
}

}  // namespace prune
