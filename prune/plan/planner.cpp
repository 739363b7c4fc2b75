// Minimises error + μ·cost by coordinate descent, bisects on μ, then spends what is left. A layer's
// cost depends on its input and output widths together, so the groups cannot be solved apart.
#include "prune/plan/planner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "prune/plan/frontier.h"

namespace prune {
namespace {

struct State {
  std::vector<int> choices;        ///< By group: an index into its widths.
  std::vector<RankOption> layers;  ///< By planned layer.
  double error = 0;
  double cost = 0;

  double objective(double price) const { return error + price * cost; }
};

class Planner {
 public:
  explicit Planner(const PlanningProblem& problem)
      : problem_(problem), touching_(problem.widths.size()) {
    for (int layer = 0; layer < std::ssize(problem.layers); ++layer) {
      frontiers_.emplace_back(problem.layers[layer], problem.cost);
      for (const auto* side : {&problem.layers[layer].inputs, &problem.layers[layer].outputs}) {
        for (const Segment& segment : *side) {
          if (!contains(touching_[segment.group], layer)) touching_[segment.group].push_back(layer);
        }
      }
    }
  }

  Planned run(double budget) {
    const State widest = uniform(1, 0);
    if (widest.cost <= budget) return finish(widest);
    const double natural_price =
        (uniform(0.5, 0).error + uniform(1, 1e30).error + 1e-30) / widest.cost;
    double low = natural_price * 1e-12;
    double high = natural_price * 1e12;
    State best = descend(uniform(0, high), high);
    if (best.cost > budget) return finish(best);
    State over = widest;
    while (high / low > 1.002) {
      const double price = std::sqrt(low * high);
      State state = descend(best, price);
      for (const State& start : {over, uniform(0.5, price)}) {
        State other = descend(start, price);
        if (other.objective(price) < state.objective(price)) state = std::move(other);
      }
      (state.cost > budget ? low : high) = price;
      (state.cost > budget ? over : best) = std::move(state);
    }
    return finish(exchange(spend(std::move(best), budget, high, -1), budget, high));
  }

 private:
  int groups() const { return static_cast<int>(problem_.widths.size()); }
  int options_of(int group) const { return static_cast<int>(problem_.widths[group].size()); }
  const Choice& chosen(const State& state, int group) const {
    return problem_.widths[group][state.choices[group]];
  }

  const std::vector<RankOption>& frontier(const State& state, int layer) {
    const auto width = [&](const std::vector<Segment>& segments) {
      int sum = 0;
      for (const auto& [group, repeat] : segments) sum += chosen(state, group).size * repeat;
      return sum;
    };
    return frontiers_[layer].at(width(problem_.layers[layer].inputs),
                                width(problem_.layers[layer].outputs));
  }

  static void set_ranks(State& state, int layer, const RankOption& option) {
    state.error += option.error - state.layers[layer].error;
    state.cost += option.cost - state.layers[layer].cost;
    state.layers[layer] = option;
  }

  void set_best_ranks(State& state, int layer, double price) {
    const auto& options = frontier(state, layer);
    set_ranks(state, layer,
              *std::min_element(options.begin(), options.end(),
                                [&](const RankOption& a, const RankOption& b) {
                                  return a.error + price * a.cost < b.error + price * b.cost;
                                }));
  }

  void set_width(State& state, int group, int choice, double price) {
    state.error += problem_.widths[group][choice].error - chosen(state, group).error;
    state.choices[group] = choice;
    for (const int layer : touching_[group]) set_best_ranks(state, layer, price);
  }

  /// Every group at this share of its range, with the ranks that suit the price.
  State uniform(double share, double price) {
    State state;
    for (int group = 0; group < groups(); ++group)
      state.choices.push_back(static_cast<int>(std::lround(share * (options_of(group) - 1))));
    return with_best_ranks(std::move(state), price);
  }

  /// Also sums afresh, which sheds the rounding of many small updates.
  State with_best_ranks(State state, double price) {
    state.layers.assign(problem_.layers.size(), {});
    state.error = state.cost = 0;
    for (int group = 0; group < groups(); ++group) state.error += chosen(state, group).error;
    for (int layer = 0; layer < std::ssize(problem_.layers); ++layer)
      set_best_ranks(state, layer, price);
    return state;
  }

  State descend(State state, double price) {
    constexpr int kMaxSweeps = 30;
    for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
      state = with_best_ranks(std::move(state), price);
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
    return with_best_ranks(std::move(state), price);
  }

  /// Takes the affordable change that buys the most error for its cost, until there is none.
  State spend(State state, double budget, double price, int frozen_group) {
    while (true) {
      std::optional<State> best;
      double best_rate = 0;
      const auto consider = [&](const State& next) {
        const double gain = state.error - next.error;
        const double rate = gain / std::max(next.cost - state.cost, 1e-12 * budget);
        if (next.cost > budget || gain <= 1e-9 * state.error || rate <= best_rate) return;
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
      for (int layer = 0; layer < std::ssize(problem_.layers); ++layer) {
        State next = state;
        for (const RankOption& option : frontier(state, layer)) {
          set_ranks(next, layer, option);
          consider(next);
        }
      }
      if (!best) return state;
      state = std::move(*best);
    }
  }

  /// A price cannot reach plans off the convex hull: narrows one group, and spends that elsewhere.
  State exchange(State state, double budget, double price) {
    for (int round = 0; round < 2; ++round) {
      for (int group = 0; group < groups(); ++group) {
        for (int steps = 1; steps <= std::min(2, state.choices[group]); ++steps) {
          State next = state;
          set_width(next, group, state.choices[group] - steps, price);
          next = spend(spend(std::move(next), budget, price, group), budget, price, -1);
          if (next.cost <= budget && next.error < state.error) state = std::move(next);
        }
      }
    }
    return state;
  }

  Planned finish(const State& state) const {
    Planned result{{{}, std::vector<Ranks>(problem_.nodes)}, state.error, state.cost};
    for (int group = 0; group < groups(); ++group)
      result.plan.widths.push_back(chosen(state, group).size);
    for (size_t layer = 0; layer < state.layers.size(); ++layer)
      result.plan.ranks[problem_.layers[layer].node] = state.layers[layer].ranks;
    return result;
  }

  const PlanningProblem& problem_;
  std::vector<RankFrontier> frontiers_;
  std::vector<std::vector<int>> touching_;  ///< By group: the layers whose cost its width changes.
};

}  // namespace

Planned plan_within(const PlanningProblem& problem, double budget) {
  return Planner(problem).run(budget);
}

}  // namespace prune
