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

  Plan run(double most, bool roughly) {
    const State widest = uniform(1, 0);
    if (widest.cost <= most) return finish(widest);
    const double natural_price =
        (uniform(0.5, 0).error + uniform(1, kCostAlone).error + 1e-30) / widest.cost;
    double low = natural_price * 1e-12;
    double high = natural_price * 1e12;
    State best = descend(uniform(0, high), high);
    // Where the first cuts are free, that price is far too low to make any other.
    while (best.cost > most && high < kCostAlone) {
      high *= 1e12;
      best = descend(uniform(0, high), high);
    }
    if (best.cost > most) return finish(best);
    State over = widest;
    while (high / low > (roughly ? 1.05 : 1.002)) {
      const double price = std::sqrt(low * high);
      State state = descend(best, price);
      for (const State& start : {over, uniform(0.5, price)}) {
        if (roughly) break;
        State other = descend(start, price);
        if (other.objective(price) < state.objective(price)) state = std::move(other);
      }
      (state.cost > most ? low : high) = price;
      (state.cost > most ? over : best) = std::move(state);
    }
    best = spend(std::move(best), most, high, -1);
    return finish(roughly ? best : exchange(best, most, high));
  }

 private:
  static constexpr double kCostAlone = 1e100;  ///< A price at which no error matters.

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

  const LayerOption& best_option(const State& state, int layer, double price) {
    return *std::ranges::min_element(frontier(state, layer), {}, [&](const LayerOption& option) {
      return option.error + price * option.cost;
    });
  }

  void set_width(State& state, int group, int choice, double price) {
    state.error += widths_[group]->choices[choice].error - chosen(state, group).error;
    state.choices[group] = choice;
    for (const int layer : touching_[group])
      set_option(state, layer, best_option(state, layer, price));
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
    for (int layer = 0; layer < layers(); ++layer)
      set_option(state, layer, best_option(state, layer, price));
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

  /// What a group's width, or else a layer's option, does to the error and the cost.
  struct Change {
    int group = -1;
    int choice = 0;
    int layer = -1;
    LayerOption option{};
    double gain = 0;
    double cost = 0;
  };

  /// Summed from the few terms that differ, so that rounding cannot pass for a gain.
  Change widening(State& state, int group, int choice, double price) {
    Change change{.group = group,
                  .choice = choice,
                  .gain = chosen(state, group).error - widths_[group]->choices[choice].error};
    const int own = std::exchange(state.choices[group], choice);
    for (const int layer : touching_[group]) {
      const LayerOption& option = best_option(state, layer, price);
      change.gain += state.layers[layer].error - option.error;
      change.cost += option.cost - state.layers[layer].cost;
    }
    state.choices[group] = own;
    return change;
  }

  /// Takes the affordable change that buys the most error for its cost, until there is none.
  State spend(State state, double most, double price, int frozen_group) {
    constexpr int kMostSteps = 1000;
    for (int step = 0; step < kMostSteps; ++step) {
      std::pair<double, Change> best;
      const auto consider = [&](const Change& change) {
        const double rate = change.gain / std::max(change.cost, 1e-12 * most);
        if (state.cost + change.cost <= most && change.gain > 1e-9 * std::abs(state.error) &&
            rate > best.first)
          best = {rate, change};
      };
      for (int group = 0; group < groups(); ++group) {
        for (int choice = state.choices[group] + 1;
             group != frozen_group && choice < options_of(group); ++choice)
          consider(widening(state, group, choice, price));
      }
      for (int layer = 0; layer < layers(); ++layer) {
        const LayerOption& own = state.layers[layer];
        for (const LayerOption& option : frontier(state, layer))
          consider({.layer = layer,
                    .option = option,
                    .gain = own.error - option.error,
                    .cost = option.cost - own.cost});
      }
      const auto& [rate, change] = best;
      if (rate == 0) break;
      change.group >= 0 ? set_width(state, change.group, change.choice, price)
                        : set_option(state, change.layer, change.option);
    }
    return state;
  }

  /// In order. Each costs a search of the whole network, so in a large one, only those that lose
  /// least.
  std::vector<int> groups_to_narrow(State& state, double price) {
    constexpr size_t kMostGroups = 64;
    std::vector<std::pair<double, int>> losses;
    for (int group = 0; group < groups(); ++group) {
      if (state.choices[group] == 0) continue;
      const Change change = widening(state, group, state.choices[group] - 1, price);
      losses.emplace_back(price * change.cost - change.gain, group);
    }
    std::ranges::sort(losses);
    std::vector<int> found;
    for (const auto& [loss, group] : std::span(losses).first(std::min(losses.size(), kMostGroups)))
      found.push_back(group);
    std::ranges::sort(found);
    return found;
  }

  /// A price cannot reach plans off the convex hull: narrows one group, and spends that elsewhere.
  State exchange(State state, double most, double price) {
    for (int round = 0; round < 2; ++round) {
      for (const int group : groups_to_narrow(state, price)) {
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
                 double most, bool roughly) {
  return Planner(original, dials, prices).run(most, roughly);
}

}  // namespace prune
