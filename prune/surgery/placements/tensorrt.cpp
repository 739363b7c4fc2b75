// TensorRT wants the inputs of weighted layers rounded, and the shortcut of a residual sum. It
// moves the quantisers itself, and one after a layer's output would keep it from fusing what
// follows.

#include <algorithm>
#include <utility>

#include "prune/surgery/integer_part.h"

namespace prune {
namespace {

IntegerPart place_before_layers(const Wiring& wiring, const std::vector<int>& layers) {
  const Graph& graph = wiring.graph;
  IntegerPart part{std::vector<bool>(graph.nodes.size()),
                   std::vector<ValueId>(graph.values.size(), -1)};
  const auto round = [&](ValueId value) {
    if (std::exchange(part.leaders[value], value) < 0) part.measured.push_back(value);
  };
  for (const int layer : layers) {
    part.nodes[layer] = true;
    round(graph.nodes[layer].input());
  }
  // The later of a sum's two branches ends in the convolution that takes the sum in.
  for (const Node& node : graph.nodes) {
    if (!node.is<Eltwise>() || node.as<Eltwise>()->kind != Eltwise::Kind::sum ||
        node.inputs.size() != 2)
      continue;
    const auto [shortcut, branch] = std::ranges::minmax(
        node.inputs, {}, [&](ValueId value) { return wiring.producers[value]; });
    const int layer = wiring.producers[branch];
    const auto* op =
        layer >= 0 && part.nodes[layer] ? graph.nodes[layer].as<Convolution>() : nullptr;
    if (op != nullptr && !op->per_token && wiring.sole_consumers[branch] >= 0 && shortcut != branch)
      round(shortcut);
  }
  return part;
}

}  // namespace

const PlacementRules kTensorRtPlacement{place_before_layers, [](Graph&, std::vector<int>&) {},
                                        false};

}  // namespace prune
