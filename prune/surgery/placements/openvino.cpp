// OpenVINO needs only the inputs of the layers rounded. It fuses an activation and a quantiser into
// the kernel before them, and carries bytes through whatever only moves them. Any other quantiser
// runs as a kernel of its own.

#include <algorithm>
#include <map>

#include "prune/surgery/integer_part.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Moves each quantiser up to where a kernel can apply it on its way out.
class Raiser {
 public:
  Raiser(const Wiring& wiring, const std::vector<int>& layers)
      : wiring_(wiring),
        graph_(wiring.graph),
        part_{std::vector<bool>(graph_.nodes.size()),
              std::vector<ValueId>(graph_.values.size(), -1)},
        groups_(first_indices(static_cast<int>(graph_.values.size()))),
        is_rounded_(graph_.values.size()) {
    for (const int layer : layers) {
      part_.nodes[layer] = true;
      round(graph_.nodes[layer].input());
    }
    for (const Node& node : graph_.nodes) {
      if (!compares_tokens(node) ||
          !std::ranges::all_of(node.inputs, [&](ValueId value) { return comes_from_layer(value); }))
        continue;
      for (const ValueId value : node.inputs) round(signed_.emplace_back(value));
    }
  }

  IntegerPart run() && {
    std::map<ValueId, ValueId> leaders;
    for (const ValueId value : part_.measured)
      part_.leaders[value] = leaders.try_emplace(group_of(value), value).first->second;
    for (const ValueId value : signed_) part_.symmetric.push_back(leaders.at(group_of(value)));
    return std::move(part_);
  }

 private:
  ValueId group_of(ValueId value) {
    return groups_[value] == value ? value : groups_[value] = group_of(groups_[value]);
  }

  /// Attention's product of queries and keys, which has an integer kernel for signed bytes.
  bool compares_tokens(const Node& node) const {
    if (!node.is<MatrixProduct>()) return false;
    int next = wiring_.sole_consumers[node.output()];
    while (next >= 0 && is_plain_scaling(graph_.nodes[next]))
      next = wiring_.sole_consumers[graph_.nodes[next].output()];
    return next >= 0 && graph_.nodes[next].is<Softmax>();
  }

  static bool is_plain_scaling(const Node& node) {
    return node.is<Scale>() ||
           (node.is<Activation>() && node.as<Activation>()->kind == Activation::Kind::ramp);
  }

  bool comes_from_layer(ValueId value) const {
    const int index = wiring_.producers[value];
    if (index < 0) return false;
    const Node& node = graph_.nodes[index];
    if (node.is_linear()) return part_.nodes[index];
    return (keeps_levels(node) || is_plain_scaling(node)) && comes_from_layer(node.input());
  }

  bool passes_levels_on(const Node& node) const {
    const auto is_computed = [&](ValueId value) {
      return wiring_.producers[value] < 0 || !graph_.nodes[wiring_.producers[value]].is<Literal>();
    };

    return keeps_levels(node) ||
           (node.is<Concat>() && std::ranges::all_of(node.inputs, is_computed));
  }

  void round(ValueId value) {
    if (is_rounded_[value]) return;
    is_rounded_[value] = true;
    const int index = wiring_.producers[value];
    if (index < 0 || !passes_levels_on(graph_.nodes[index])) {
      part_.measured.push_back(value);
      if (index < 0) part_.conversions.emplace_back(value, graph_.consumers(value).front());
      return;
    }
    // What is concatenated must share its levels.
    part_.nodes[index] = true;
    for (const ValueId input : graph_.nodes[index].inputs) {
      round(input);
      groups_[group_of(input)] = group_of(value);
    }
  }

  const Wiring& wiring_;
  const Graph& graph_;
  IntegerPart part_;
  std::vector<ValueId> groups_;  ///< Of values that share their levels, as a forest.
  std::vector<bool> is_rounded_;
  std::vector<ValueId> signed_;
};

IntegerPart place_behind_kernels(const Wiring& wiring, const std::vector<int>& layers) {
  return Raiser(wiring, layers).run();
}

}  // namespace

const PlacementRules kOpenVinoPlacement{place_behind_kernels, [](Graph&, std::vector<int>&) {},
                                        true};

}  // namespace prune
