#include "prune/plan/planner.h"

#include "prune/plan/cost_models.h"
#include "prune/plan/freedom.h"
#include "prune/plan/skeleton.h"
#include "runtime/graph/costs.h"
#include "runtime/random.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

/// Layer i reads group i and writes group i + 1. Costs are whole numbers.
PlanningProblem random_chain(uint64_t seed, int layers) {
  Random random(seed);
  PlanningProblem problem{{{{3, 0}}}, {}, layers, {}};
  std::vector<int> areas;
  for (int layer = 0; layer < layers; ++layer) {
    const double scale = std::exp(2 * random.normal());
    const double power = 1 + 2 * random.uniform();
    auto& widths = problem.widths.emplace_back();
    for (int size = 1; size <= 12; ++size)
      widths.push_back({size, scale * std::pow(12.0 / size - 1, power)});
    problem.layers.push_back({layer, {{layer}}, {{layer + 1}}, {{0, 0}}, {{0, 0}}});
    areas.push_back(1 + random.below(4));
  }
  problem.cost = [areas](int node, Piece, int inputs, int outputs) {
    return 1.0 * areas[node] * inputs * outputs;
  };
  return problem;
}

/// The least error within the budget, by dynamic programming over (width, cost so far).
double exact_error(const PlanningProblem& problem, int budget) {
  std::map<std::pair<int, int>, double> reached{{{3, 0}, 0}};
  for (int layer = 0; layer < problem.nodes; ++layer) {
    std::map<std::pair<int, int>, double> next;
    for (const auto& [state, error] : reached) {
      for (const Choice& choice : problem.widths[layer + 1]) {
        const int cost = state.second + static_cast<int>(problem.cost(layer, Piece::whole,
                                                                      state.first, choice.size));
        if (cost > budget) break;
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

TEST(Planner, ComesCloseToTheExactProgrammeOnChains) {
  constexpr int kChains = 20;
  double excess = 0;
  for (int seed = 0; seed < kChains; ++seed) {
    const PlanningProblem problem = random_chain(seed, 5);
    const int budget = static_cast<int>(plan_within(problem, 1e9).cost / (2 + seed % 3));
    const Planned planned = plan_within(problem, budget);
    const double ratio = planned.error / exact_error(problem, budget);
    EXPECT_LE(planned.cost, budget);
    EXPECT_GE(ratio, 1 - 1e-9);
    EXPECT_LT(ratio, 1.15) << "seed " << seed;
    excess += (ratio - 1) / kChains;
  }
  EXPECT_LT(excess, 0.02);
}

TEST(Planner, GivesTheCheapestPlanWhenNoneFits) {
  EXPECT_EQ(plan_within(random_chain(1, 3), 0).plan.widths, (std::vector{3, 1, 1, 1}));
}

RC_GTEST_PROP(Planner, CostIsTheMacsOfTheNetworkThatResults, (uint64_t seed)) {
  const Graph graph = random_graph(seed);
  const ChannelGroups groups = find_channel_groups(graph);
  Recipe recipe;
  recipe.target = Target{};
  recipe.round_to = 2;
  PlanningProblem problem =
      blank_problem(resolve_freedom(recipe, graph, groups), graph, groups, mac_costs(graph));
  for (auto& widths : problem.widths) {
    for (Choice& choice : widths) choice.error = 1.0 / choice.size;
  }
  const Planned planned = plan_within(problem, 0.5 * costs_of(graph).conv_macs);
  RC_ASSERT(costs_of(skeleton(graph, groups, planned.plan)).conv_macs == planned.cost);
}

}  // namespace
}  // namespace prune::testing
