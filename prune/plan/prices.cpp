#include "prune/plan/prices.h"

#include "prune/surgery/attention.h"
#include "prune/surgery/integer_part.h"
#include "prune/surgery/weights.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Of the nodes that merging has added to `cut`. Their products are priced as the original's
/// attention was measured, and their other elements as its sum was.
double price_of_merging(const Graph& cut, const Graph& original, const Prices& prices) {
  const AttentionBlock block = find_attention(original).front();
  const auto price_of = [&](ValueId value) {
    const int index = original.producer(value);
    return prices.cost(index, Piece::whole, original.shape(original.nodes[index].input()).c,
                       original.shape(value).c);
  };
  const Node& product = original.nodes[original.producer(block.scores)];
  const double per_mac =
      price_of(block.scores) / static_cast<double>(costs_of(original, product).macs());
  const double per_element =
      price_of(block.sum) / static_cast<double>(original.shape(block.sum).size());
  double price = 0;
  for (const Node& node : cut.nodes) {
    if (node.output() < std::ssize(original.values) || node.is<Literal>() || node.is<Rearrange>())
      continue;
    const int64_t elements =
        std::max(cut.shape(node.input()).size(), cut.shape(node.output()).size());
    price += node.is<MatrixProduct>() ? per_mac * static_cast<double>(costs_of(cut, node).macs())
                                      : per_element * static_cast<double>(elements);
  }
  return price;
}

}  // namespace

Prices mac_prices(const Original& original) {
  std::vector<int64_t> repeated;
  repeated.reserve(original.graph.nodes.size());
  for (const Node& node : original.graph.nodes)
    repeated.push_back(costs_of(original.graph, node).repeated_macs);
  const auto cost = [graph = original.graph, repeated](int index, Piece piece, int inputs,
                                                       int outputs) {
    const Node& node = graph.nodes[index];
    const auto* op = node.as<Convolution>();
    const Shape& output = graph.shape(node.output());
    if (op == nullptr) {
      const bool mixes = node.is<Deconvolution>() && !is_depthwise(graph, node);
      return static_cast<double>(repeated[index]) * outputs / output.c *
             (mixes ? 1.0 * inputs / graph.shape(node.input()).c : 1);
    }
    const double positions = static_cast<double>(output.h) *
                             (piece == Piece::vertical ? graph.shape(node.input()).w : output.w);
    return positions * piece_window(op->window, piece).taps() * outputs *
           (is_depthwise(graph, node) ? 1 : inputs / op->groups);
  };
  return {cost, static_cast<double>(costs_of(original.given).repeated_macs)};
}

Prices parameter_prices(const Original& original) {
  const auto cost = [graph = original.graph](int index, Piece piece, int inputs, int outputs) {
    const Node& node = graph.nodes[index];
    if (!node.has_filters()) return 0.0;
    const int groups = is_depthwise(graph, node) ? inputs : groups_of(node);
    const auto* spreading = node.as<Deconvolution>();
    const Window window = spreading != nullptr ? spreading->window : linear_window(graph, node);
    return outputs *
           (1 + static_cast<double>(inputs) / groups * piece_window(window, piece).taps());
  };
  Prices prices{cost, static_cast<double>(costs_of(original.given).parameters)};
  for (const Node& node : original.graph.nodes) {
    if (!node.has_filters())
      prices.fixed += static_cast<double>(costs_of(original.graph, node).parameters);
  }
  return prices;
}

Prices latency_prices(const Original& original, const LatencyTable& table) {
  Prices prices{table.costs(original.graph)};
  if (table.conversion_ms) {
    prices.int8_cost = table.costs(original.graph, true);
    prices.conversion = *table.conversion_ms;
  }
  const Graph& given = original.given;
  const CostModel as_given = table.costs(given);
  for (int index = 0; index < std::ssize(given.nodes); ++index) {
    const Node& node = given.nodes[index];
    if (is_runnable(given, node))
      prices.given +=
          as_given(index, Piece::whole, given.shape(node.input()).c, given.shape(node.output()).c);
  }
  return prices;
}

Prices prices_in(const Outline& outline, const Original& original, const Prices& prices) {
  const Graph small = at_resolution(original, outline);
  const std::vector<bool> removed = removed_nodes(original, outline);
  const Graph cut =
      outline.tokens == TokenCuts{}
          ? small
          : with_fewer_tokens(outlined(original.graph, original, outline), outline.tokens);
  // By node: of a vertical piece, whose rows are as long as its input's, and of any other.
  std::vector<std::pair<double, double>> shares(removed.size());
  for (size_t index = 0; index < shares.size(); ++index) {
    const Node& node = small.nodes[index];
    if (removed[index] || !is_runnable(small, node)) continue;
    const auto share = [&](ValueId value, int Shape::* side) {
      return 1.0 * (cut.shape(value).*side) / (original.graph.shape(value).*side);
    };
    const double rows = share(node.output(), &Shape::h);
    shares[index] = {rows * share(node.input(), &Shape::w), rows * share(node.output(), &Shape::w)};
    // These also sum over what has shrunk.
    if (node.is<MatrixProduct>()) shares[index].second *= share(node.input(), &Shape::w);
    if (node.is<Attention>()) shares[index].second *= share(node.inputs[1], &Shape::h);
  }
  std::vector<bool> in_integers(removed.size());
  std::vector<double> conversions(removed.size());
  if (prices.int8_cost && !outline.int8.empty()) {
    IntegerPart part = rules_of(outline.placement).place(Wiring(small), outline.int8);
    in_integers = std::move(part.nodes);
    for (const auto& [value, node] : part.conversions)
      conversions[node] +=
          removed[node] ? 0 : prices.conversion * static_cast<double>(cut.shape(value).size());
  }
  const auto cost = [shares, in_integers, conversions, prices](int node, Piece piece, int inputs,
                                                               int outputs) {
    const bool is_first = piece == Piece::whole || piece == Piece::vertical;
    return (in_integers[node] ? prices.int8_cost : prices.cost)(node, piece, inputs, outputs) *
               (piece == Piece::vertical ? shares[node].first : shares[node].second) +
           (is_first ? conversions[node] : 0);
  };
  const double merging =
      outline.tokens.merges.empty() ? 0 : price_of_merging(cut, original.graph, prices);
  return {cost, prices.given, prices.fixed + merging};
}

}  // namespace prune
