#include "prune/plan/precisions.h"

#include <algorithm>
#include <cmath>

#include "prune/surgery/integer_part.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

struct Priced {
  Precision precision;
  double cost;  ///< Beyond that of the network in floats.
};

class Pricer {
 public:
  Pricer(const Graph& graph, Placement placement, const Prices& prices,
         const std::vector<double>& errors)
      : graph_(graph),
        wiring_(graph),
        rules_(rules_of(placement)),
        conversion_(prices.conversion),
        errors_(errors),
        savings_(graph.nodes.size()) {
    for (int index = 0; index < std::ssize(graph.nodes) && prices.int8_cost; ++index) {
      const Node& node = graph.nodes[index];
      if (!is_runnable(graph, node)) continue;
      const auto cost = [&](const CostModel& model) {
        return model(index, Piece::whole, graph.shape(node.input()).c,
                     graph.shape(node.output()).c);
      };
      savings_[index] = cost(prices.cost) - cost(prices.int8_cost);
    }
  }

  Priced of(std::vector<int> layers) const {
    const IntegerPart part = rules_.place(wiring_, layers);
    Priced priced{{std::move(layers), 0}, 0};
    for (size_t node = 0; node < savings_.size(); ++node)
      priced.cost -= part.nodes[node] ? savings_[node] : 0;
    for (const auto& [value, node] : part.conversions)
      priced.cost += conversion_ * static_cast<double>(graph_.shape(value).size());
    for (size_t value = 0; value < errors_.size(); ++value)
      priced.precision.error += part.leaders[value] >= 0 ? errors_[value] : 0;
    return priced;
  }

 private:
  const Graph& graph_;
  Wiring wiring_;
  const PlacementRules& rules_;
  double conversion_;
  const std::vector<double>& errors_;
  std::vector<double> savings_;  ///< By node.
};

}  // namespace

std::vector<Precision> precisions_of(const Original& original, const Outline& given,
                                     const std::vector<int>& layers, const Prices& prices,
                                     const std::vector<double>& errors) {
  const Graph& graph = original.graph;
  const Pricer pricer(graph, given.placement, prices, errors);
  std::vector<std::vector<int>> open;  // Layers that share their weights go together.
  for (const int layer : layers) {
    if (std::vector<int> twins = twins_of(graph, graph.nodes[layer]); twins.front() == layer)
      open.push_back(std::move(twins));
  }
  std::vector<int> all;
  std::ranges::merge(given.int8, layers, std::back_inserter(all));
  std::vector chain{pricer.of(all)};
  // A layer alone may take no error away, if its neighbours round the same values.
  const double least_gain =
      (chain[0].precision.error + 1e-30) / static_cast<double>(100 * all.size());
  while (!open.empty()) {
    const Priced last = chain.back();
    std::vector<Priced> steps;
    for (const std::vector<int>& twins : open) {
      std::vector<int> rest;
      std::ranges::set_difference(last.precision.int8, twins, std::back_inserter(rest));
      steps.push_back(pricer.of(std::move(rest)));
    }
    const auto best = std::ranges::min_element(steps, {}, [&](const Priced& step) {
      return (step.cost - last.cost) /
             (std::max(last.precision.error - step.precision.error, 0.0) + least_gain);
    });
    open.erase(open.begin() + (best - steps.begin()));
    chain.push_back(std::move(*best));
  }
  // One that is both slower and worse than a later one is of no use.
  std::vector<Precision> precisions;
  double cheapest = INFINITY;
  for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
    if (link->cost >= cheapest) continue;
    cheapest = link->cost;
    precisions.insert(precisions.begin(), std::move(link->precision));
  }
  return precisions;
}

}  // namespace prune
