// The spatial factorisation: a k×k convolution becomes a k×1 and then a 1×k, with `rank` channels
// between them.

#include "prune/methods/method.h"
#include "reconstruct/factorisation.h"
#include "runtime/error.h"

namespace prune {
namespace {

std::vector<int> spatial_ranks(const Rules& rules, int index, const Node& node, int given) {
  if (!rules.recipe.methods.spatial || (given == 0 && !rules.may_split(index))) return {0};
  if (!has_spatial_split(node)) {
    if (given > 0)
      refuse("only a convolution larger than 1 in both directions has a spatial split");
    return {0};
  }
  const Convolution& op = *node.as<Convolution>();
  const int64_t rows = int64_t{rules.original.graph.shape(node.input()).c} * op.window.y.size;
  const int64_t columns = int64_t{op.outputs} * op.window.x.size;
  if (rows * op.window.x.size > kMaxGramColumns) {
    if (given > 0)
      refuse("its patches have over {} values, too many for a spatial split", kMaxGramColumns);
    return {0};
  }
  return given > 0 ? rules.given_rank(node, "spatial", given, std::min(rows, columns))
                   : rules.paying_ranks(rows, columns);
}

class SpatialMethod final : public Method {
 public:
  std::string name() const override { return "spatial"; }
  Scope scope() const override { return Scope::layer; }

  std::vector<Dial> dials(const Rules& rules) const override {
    std::vector<Dial> dials;
    rules.for_each_node([&](int index, const Node& node, const LayerRule& rule) {
      const std::vector<int> ranks = spatial_ranks(rules, index, node, rule.spatial);
      if (ranks.back() == 0) return;
      const int64_t inputs = patch_size(node);
      dials.push_back({this,
                       index,
                       choices_of(ranks),
                       {index},
                       ranks.size() > 1,
                       4 * (node.weight().size() + inputs * inputs / 9)});
    });
    return dials;
  }

  Curve curve(const Dial& dial, Basis& basis) const override {
    const int node = dial.place;
    const Basis::Layer& layer = basis.layer(node);
    const SpatialFactoriser factoriser(
        basis.statistics[node].moments.xx.block(layer.inputs, layer.inputs), layer.weight,
        basis.original.graph.nodes[node].as<Convolution>()->window.x.size, layer.metric);
    Curve curve{weighed(factoriser.error_curve(), basis.statistics[node])};
    if (!basis.with_trials) return curve;
    // Every lower rank is the leading part of the highest.
    curve.trial = [node, split = factoriser.split(static_cast<int>(curve.errors.size()) - 1)](
                      const Basis& full, int rank) {
      return full.with_weight(full.original.graph, node, merged(leading_part(split, rank)));
    };
    return curve;
  }

  void divide(std::vector<Part>& parts, int rank) const override {
    if (rank > 0) parts = {{Piece::vertical, 0, rank}, {Piece::horizontal, rank, 0}};
  }

  std::vector<Piece> pieces(const Methods& allowed, const Node& node) const override {
    if (!allowed.spatial || !has_spatial_split(node) || groups_of(node) > 1) return {};
    return {Piece::vertical, Piece::horizontal};
  }

  int& size_in(Plan& plan, int place) const override { return plan.ranks[place].spatial; }
};

}  // namespace

const Method& spatial_method() {
  static const SpatialMethod kMethod;
  return kMethod;
}

}  // namespace prune
