// Minimises error + μ·cost by coordinate descent, bisects on μ, then spends what is left. A layer's
// cost depends on its input and output widths together, so the groups cannot be solved apart.
#include "prune/plan/planner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "prune/plan/frontier.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

struct State {
  std::vector<int> choices;  ///< By group: an index into its widths.
  std::vector<LayerOption> layers;
  double error = 0;
  double cost = 0;

  double objective(double price) const { return error + price * cost; }
};

class Planner {
 public:
  Planner(const Original& original, const std::vector<Dial>& dials, const Prices& prices)
      : original_(original),
        prices_(prices),
        widths_(original.groups.groups.size()),
        touching_(widths_.size()) {
    std::vector<std::vector<const Dial*>> by_node(original.graph.nodes.size());
    for (const Dial& dial : dials) {
      if (dial.method->scope() == Method::Scope::group) {
        widths_[dial.place] = &dial;
      } else {
        by_node[dial.place].push_back(&dial);
      }
    }
    for (int index = 0; index < std::ssize(by_node); ++index) {
      const Node& node = original.graph.nodes[index];
      if (!is_runnable(original.graph, node)) continue;
      for (const ValueId value : {node.input(), node.output()}) {
        for (const Segment& segment : original.groups.segments[value]) {
          std::vector<int>& touching = touching_[segment.group];
          if (touching.empty() || touching.back() != layers()) touching.push_back(layers());
        }
      }
      nodes_.push_back(&node);
      frontiers_.emplace_back(index, std::move(by_node[index]), prices.cost);
    }
  }

  Plan run(double most) {
    const State widest = uniform(1, 0);
    if (widest.cost <= most) return finish(widest);
    const double natural_price =
        (uniform(0.5, 0).error + uniform(1, 1e30).error + 1e-30) / widest.cost;
    double low = natural_price * 1e-12;
    double high = natural_price * 1e12;
    State best = descend(uniform(0, high), high);
    if (best.cost > most) return finish(best);
    State over = widest;
    while (high / low > 1.002) {
      const double price = std::sqrt(low * high);
      State state = descend(best, price);
      for (const State& start : {over, uniform(0.5, price)}) {
        State other = descend(start, price);
        if (other.objective(price) < state.objective(price)) state = std::move(other);
      }
      (state.cost > most ? low : high) = price;
      (state.cost > most ? over : best) = std::move(state);
    }
    return finish(exchange(spend(std::move(best), most, high, -1), most, high));
  }

 private:
  int groups() const { return static_cast<int>(widths_.size()); }
  int layers() const { return static_cast<int>(nodes_.size()); }
  int options_of(int group) const { return static_cast<int>(widths_[group]->choices.size()); }
  const Choice& chosen(const State& state, int group) const {
    return widths_[group]->choices[state.choices[group]];
  }

  const std::vector<LayerOption>& frontier(const State& state, int layer) {
    const auto width = [&](ValueId value) {
      int sum = 0;
      for (const auto& [group, repeat] : original_.groups.segments[value])
        sum += chosen(state, group).size * repeat;
      return sum;
    };
    return frontiers_[layer].at(width(nodes_[layer]->input()), width(nodes_[layer]->output()));
  }

  static void set_option(State& state, int layer, const LayerOption& option) {
    state.error += option.error - state.layers[layer].error;
    state.cost += option.cost - state.layers[layer].cost;
    state.layers[layer] = option;
  }

  void set_best_options(State& state, int layer, double price) {
    const auto& options = frontier(state, layer);
    set_option(state, layer,
               *std::min_element(options.begin(), options.end(),
                                 [&](const LayerOption& a, const LayerOption& b) {
                                   return a.error + price * a.cost < b.error + price * b.cost;
                                 }));
  }

  void set_width(State& state, int group, int choice, double price) {
    state.error += widths_[group]->choices[choice].error - chosen(state, group).error;
    state.choices[group] = choice;
    for (const int layer : touching_[group]) set_best_options(state, layer, price);
  }

  /// Every group at this share of its range, with the ranks that suit the price.
  State uniform(double share, double price) {
    State state;
    for (int group = 0; group < groups(); ++group)
      state.choices.push_back(static_cast<int>(std::lround(share * (options_of(group) - 1))));
    return with_best_options(std::move(state), price);
  }

  /// Also sums afresh, which sheds the rounding of many small updates.
  State with_best_options(State state, double price) {
    state.layers.assign(layers(), {});
    state.error = state.cost = 0;
    for (int group = 0; group < groups(); ++group) state.error += chosen(state, group).error;
    for (int layer = 0; layer < layers(); ++layer) set_best_options(state, layer, price);
    return state;
  }

  State descend(State state, double price) {
    constexpr int kMaxSweeps = 30;
    for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
      state = with_best_options(std::move(state), price);
      const std::vector<int> before = state.choices;
      for (int group = 0; group < groups(); ++group) {
        std::pair best{state.objective(price) * (1 - 1e-12), state.choices[group]};
        for (int choice = 0; choice < options_of(group); ++choice) {
          set_width(state, group, choice, price);
          best = std::min(best, {state.objective(price), choice});
        }
        set_width(state, group, best.second, price);
      }
      if (state.choices == before) break;
    }
    return with_best_options(std::move(state), price);
  }

  /// Takes the affordable change that buys the most error for its cost, until there is none.
  State spend(State state, double most, double price, int frozen_group) {
    while (true) {
      std::optional<State> best;
      double best_rate = 0;
      const auto consider = [&](const State& next) {
        const double gain = state.error - next.error;
        const double rate = gain / std::max(next.cost - state.cost, 1e-12 * most);
        if (next.cost > most || gain <= 1e-9 * state.error || rate <= best_rate) return;
        best = next;
        best_rate = rate;
      };
      for (int group = 0; group < groups(); ++group) {
        if (group == frozen_group) continue;
        State next = state;
        for (int choice = state.choices[group] + 1; choice < options_of(group); ++choice) {
          set_width(next, group, choice, price);
          consider(next);
        }
      }
      for (int layer = 0; layer < layers(); ++layer) {
        State next = state;
        for (const LayerOption& option : frontier(state, layer)) {
          set_option(next, layer, option);
          consider(next);
        }
      }
      if (!best) return state;
      state = std::move(*best);
    }
  }

  /// A price cannot reach plans off the convex hull: narrows one group, and spends that elsewhere.
  State exchange(State state, double most, double price) {
    for (int round = 0; round < 2; ++round) {
      for (int group = 0; group < groups(); ++group) {
        for (int steps = 1; steps <= std::min(2, state.choices[group]); ++steps) {
          State next = state;
          set_width(next, group, state.choices[group] - steps, price);
          next = spend(spend(std::move(next), most, price, group), most, price, -1);
          if (next.cost <= most && next.error < state.error) state = std::move(next);
        }
      }
    }
    return state;
  }

  Plan finish(const State& state) const {
    Plan plan = unchanged_plan(original_);
    for (int group = 0; group < groups(); ++group)
      widths_[group]->method->size_in(plan, group) = chosen(state, group).size;
    for (int layer = 0; layer < layers(); ++layer)
      frontiers_[layer].put_in(plan, state.layers[layer]);
    plan.expected_divergence = state.error;
    plan.expected_factor = prices_.factor_at(state.cost);
    return plan;
  }

  const Original& original_;
  const Prices& prices_;
  std::vector<const Dial*> widths_;  ///< By group.
  std::vector<const Node*> nodes_;   ///< By layer: the nodes that can be run.
  std::vector<Frontier> frontiers_;
  std::vector<std::vector<int>> touching_;  ///< By group: the layers whose cost its width changes.
};

}  // namespace

Plan plan_within(const Original& original, const std::vector<Dial>& dials, const Prices& prices,
                 double most) {
  return Planner(original, dials, prices).run(most);
}

}  // namespace prune
