// The channel factorisation: a layer gives only `rank` channels, and a 1×1 layer widens them again.

#include <fmt/core.h>

#include "prune/methods/method.h"
#include "reconstruct/factorisation.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

Matrix outputs_of(const LayerStatistics& layer, const std::vector<int>& inputs,
                  const FloatMatrix& weight) {
  if (layer.is_wide()) return hedged_output_covariance(layer.rows.columns_at(inputs), weight);
  const Matrix xx = layer.moments.xx.block(inputs, inputs);
  return layer.supports_refit() ? output_covariance(xx, weight)
                                : hedged_output_covariance(xx, layer.moments.count, weight);
}

class ChannelMethod final : public Method {
 public:
  std::string name() const override { return "channel"; }
  Scope scope() const override { return Scope::layer; }

  std::vector<Dial> dials(const Rules& rules) const override {
    std::vector<Dial> dials;
    rules.for_each_node([&](int index, const Node& node, const LayerRule& rule) {
      if (!rules.recipe.methods.channel || (rule.channel == 0 && !rules.may_split(index))) return;
      const int64_t outputs = rules.original.graph.shape(node.output()).c;
      const std::vector<int> ranks =
          rule.channel > 0 ? rules.given_rank(node, "channel", rule.channel, outputs)
                           : rules.paying_ranks(node.weight().size() / outputs, outputs);
      if (ranks.back() == 0) return;
      dials.push_back({this,
                       index,
                       choices_of(ranks),
                       {index},
                       ranks.size() > 1,
                       4 * (node.weight().size() + outputs * outputs)});
    });
    return dials;
  }

  Curve curve(const Dial& dial, Basis& basis) const override {
    const auto& [node, inputs, weight, metric] = basis.layer(dial.place);
    const LayerStatistics& layer = basis.statistics[node];
    const Matrix outputs = outputs_of(layer, inputs, weight);
    Curve curve{weighed(channel_error_curve(outputs, metric), layer)};
    if (!basis.with_trials) return curve;
    // Every lower rank is the leading part of the highest.
    curve.trial = [place = node, split = split_channels(weight, outputs, weight.columns(), metric)](
                      const Basis& full, int rank) {
      return full.with_weight(full.original.graph, place, merged(leading_part(split, rank)));
    };
    return curve;
  }

  void divide(std::vector<Part>& parts, int rank) const override {
    if (rank == 0) return;
    parts.back().outputs = rank;
    parts.push_back({Piece::pointwise, rank, 0});
  }

  std::vector<Piece> pieces(const Methods& allowed, const Node& node) const override {
    if (!allowed.channel || !node.is_linear() || groups_of(node) > 1) return {};
    return {Piece::pointwise};
  }

  int& size_in(Plan& plan, int place) const override { return plan.ranks[place].channel; }

  /// Undoes a split whose two layers take no fewer MACs than the one that they equal.
  std::string refine(const Dial& dial, const Basis& basis, Plan& plan) const override {
    const auto& [given, graph, groups, blocks] = basis.original;
    const Node& node = graph.nodes[dial.place];
    Ranks& ranks = plan.ranks[dial.place];
    const Window window = linear_window(graph, node);
    const int64_t inputs = ranks.spatial > 0
                               ? ranks.spatial * window.x.size
                               : groups.width_of(node.input(), plan.widths) * window.taps();
    const int64_t outputs = groups.width_of(node.output(), plan.widths);
    if (ranks.channel * (inputs + outputs) < inputs * outputs) return "";
    return fmt::format(
        "{}: a channel split of rank {} would save nothing, so its two layers are merged",
        node.name, std::exchange(ranks.channel, 0));
  }
};

}  // namespace

const Method& channel_method() {
  static const ChannelMethod kMethod;
  return kMethod;
}

}  // namespace prune
