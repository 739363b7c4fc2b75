#include "prune/plan/planner.h"

#include <gmock/gmock.h>

#include "prune/plan/precisions.h"
#include "runtime/graph/costs.h"
#include "runtime/random.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Layer i reads group i and writes group i + 1. Costs are whole numbers.
struct RandomChain {
  RandomChain(uint64_t seed, int layers)
      : original(original_of(chain({3, 1, 1}, std::vector<Operator>(layers, Dense{12})), false)) {
    Random random(seed);
    std::vector<int> areas;
    for (int layer = 0; layer < layers; ++layer) {
      const double scale = std::exp(2 * random.normal());
      const double power = 1 + 2 * random.uniform();
      Dial& dial = dials.emplace_back(Dial{&prune_method(), layer + 1, {}});
      for (int size = 1; size <= 12; ++size)
        dial.choices.push_back({size, scale * std::pow(12.0 / size - 1, power)});
      areas.push_back(1 + random.below(4));
    }
    prices = {[areas](int node, Piece, int inputs, int outputs) {
                return 1.0 * areas[node] * inputs * outputs;
              },
              1};
  }

  Plan within(double most) const { return plan_within(original, dials, prices, most); }

  double cost_of(const Plan& plan) const {
    double cost = 0;
    for (int layer = 0; layer < std::ssize(plan.ranks); ++layer)
      cost += prices.cost(layer, Piece::whole, plan.widths[layer], plan.widths[layer + 1]);
    return cost;
  }

  /// The least error at that cost, by dynamic programming over (width, cost so far).
  double exact_error(int most) const {
    std::map<std::pair<int, int>, double> reached{{{3, 0}, 0}};
    for (int layer = 0; layer + 1 < std::ssize(dials); ++layer) {
      std::map<std::pair<int, int>, double> next;
      for (const auto& [state, error] : reached) {
        for (const Choice& choice : dials[layer + 1].choices) {
          const int cost = state.second + static_cast<int>(prices.cost(layer, Piece::whole,
                                                                       state.first, choice.size));
          if (cost > most) break;
          double& best = next.try_emplace({choice.size, cost}, INFINITY).first->second;
          best = std::min(best, error + choice.error);
        }
      }
      reached = std::move(next);
    }
    double best = INFINITY;
    for (const auto& entry : reached) best = std::min(best, entry.second);
    return best;
  }

  Original original;
  std::vector<Dial> dials{{&prune_method(), 0, {{3}}}};
  Prices prices;
};

TEST(Planner, ComesCloseToTheExactProgrammeOnChains) {
  constexpr int kChains = 20;
  double excess = 0;
  for (int seed = 0; seed < kChains; ++seed) {
    const RandomChain problem(seed, 5);
    const int most = static_cast<int>(problem.cost_of(problem.within(1e9)) / (2 + seed % 3));
    const Plan plan = problem.within(most);
    const double ratio = plan.expected_divergence.value_or(0) / problem.exact_error(most);
    EXPECT_LE(problem.cost_of(plan), most);
    EXPECT_GE(ratio, 1 - 1e-9);
    EXPECT_LT(ratio, 1.15) << "seed " << seed;
    excess += (ratio - 1) / kChains;
  }
  EXPECT_LT(excess, 0.02);
}

TEST(Planner, GivesTheCheapestPlanWhenNoneFits) {
  EXPECT_EQ(RandomChain(1, 3).within(0).widths, (std::vector{3, 1, 1, 1}));
}

RC_GTEST_PROP(Planner, CostIsTheMacsOfTheNetworkThatResults, (uint64_t seed)) {
  const Original original = original_of(random_graph(seed), false);
  Recipe recipe;
  recipe.target = Target{};
  recipe.round_to = 2;
  std::vector<Dial> dials = dials_of(recipe, original);
  for (Dial& dial : dials) {
    for (Choice& choice : dial.choices) choice.error = choice.size > 0 ? 1.0 / choice.size : 0;
  }
  const Prices prices = mac_prices(original);
  RC_PRE(prices.given > 0);
  const Plan plan = plan_within(original, dials, prices, prices.cost_at(2));
  RC_ASSERT(prices.given / costs_of(skeleton(original, plan)).repeated_macs ==
            plan.expected_factor.value_or(0));
}

// Many errors are zero, and the rest lie 40 orders of magnitude apart.
RC_GTEST_PROP(Planner, MeetsEveryTargetThatAnyPlanCan, (uint64_t seed)) {
  const Original original = original_of(random_graph(seed), false);
  Random random(seed);
  Recipe recipe;
  recipe.target = Target{Target::Kind::parameters};
  recipe.round_to = 1 + random.below(8);
  std::vector<Dial> dials = dials_of(recipe, original);
  const Prices prices = parameter_prices(original);
  RC_PRE(prices.given > 0);
  const double best = plan_within(original, dials, prices, 0).expected_factor.value_or(0);
  for (Dial& dial : dials) {
    const double scale = std::pow(10.0, random.below(40) - 30);
    const int free_from = random.below(dial.choices.back().size + 1);
    for (Choice& choice : dial.choices)
      choice.error = choice.size > 0 && choice.size < free_from ? scale / choice.size : 0;
  }
  const double factor = std::lerp(std::min(best, 1.0), best, random.uniform());
  RC_ASSERT(plan_within(original, dials, prices, prices.cost_at(factor)).expected_factor >=
            factor * (1 - 1e-9));
}

TEST(Precisions, KeepInFloatsFirstWhatIsSlowerInInt8AndThenWhatLosesMostForItsGain) {
  Graph graph;
  graph.outputs = graph.inputs = {graph.add_value("x", {8, 4, 4})};
  for (const char* name : {"a", "b", "c", "d"})
    graph.outputs = {graph.append(name, Convolution{8, Window::square(1)}, graph.outputs)};
  const Original original = original_of(graph, false);
  Prices prices{[](int, Piece, int, int) { return 10.0; }, 40};
  prices.int8_cost = [](int node, Piece, int, int) { return node == 0 ? 12.0 : 4.0; };
  const auto chain_for = [&](double conversion) {
    prices.conversion = conversion / 128;
    std::vector<std::vector<int>> chain;
    for (const Precision& one : precisions_of(original, {}, {0, 1, 2, 3}, prices, {1, 1, 1, 2, 50}))
      chain.push_back(one.int8);
    return chain;
  };
  EXPECT_THAT(chain_for(0.5),
              ElementsAre(ElementsAre(1, 2, 3), ElementsAre(1, 2), ElementsAre(1), ElementsAre()));
  EXPECT_THAT(chain_for(20), ElementsAre(ElementsAre()));
}

}  // namespace
}  // namespace prune::testing
