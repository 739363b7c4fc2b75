#include "prune/plan/mixture.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "prune/plan/planner.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool is_width(const Dial& dial) { return dial.method->scope() == Method::Scope::group; }

void put_at_rest(Dial& dial) {
  dial.choices = {is_width(dial) ? dial.choices.back() : dial.choices.front()};
}

double cost_of(Plan plan, const Original& original, const std::vector<Dial>& dials,
               const Prices& full) {
  const Prices prices = prices_in(plan.outline, original, full);
  std::vector parts(original.graph.nodes.size(), std::vector<Part>(1));
  for (const Dial& dial : dials) {
    if (!is_width(dial))
      dial.method->divide(parts[dial.place], dial.method->size_in(plan, dial.place));
  }
  double cost = prices.fixed;
  for (int index = 0; index < std::ssize(parts); ++index) {
    const Node& node = original.graph.nodes[index];
    if (!is_runnable(original.graph, node)) continue;
    const auto width = [&](int own, ValueId value) {
      return own > 0 ? own : original.groups.width_of(value, plan.widths);
    };
    for (const auto& [piece, inputs, outputs] : parts[index])
      cost += prices.cost(index, piece, width(inputs, node.input()), width(outputs, node.output()));
  }
  return cost;
}

}  // namespace

std::vector<Dial> at_rest(std::vector<Dial> dials) {
  for (Dial& dial : dials) put_at_rest(dial);
  return dials;
}

int Ladder::rung_of(const Outline& outline) const {
  const auto found = std::ranges::find_if(rungs, [&](const Rung& rung) {
    Outline there = outline;
    take(rung.outline, there);
    return there == outline;
  });
  return static_cast<int>(found - rungs.begin());
}

Plan plan_in(const Outline& outline, const Original& original, std::vector<Dial> dials,
             const Prices& prices, double most, bool roughly) {
  const std::vector<bool> removed = removed_nodes(original, outline);
  for (Dial& dial : dials) {
    const std::vector<int> nodes =
        is_width(dial) ? original.groups.groups[dial.place].producers : std::vector{dial.place};
    if (!nodes.empty() && std::ranges::all_of(nodes, [&](int node) { return removed[node]; }))
      put_at_rest(dial);
  }
  Plan plan = plan_within(original, dials, prices_in(outline, original, prices), most, roughly);
  plan.outline = outline;
  for (const Dial& dial : dials)
    plan.expected_by_method[dial.method->name()] +=
        std::ranges::find(dial.choices, dial.method->size_in(plan, dial.place), &Choice::size)
            ->error;
  return plan;
}

Plan plan_at(const Mixing& mixing, const std::vector<Ladder>& ladders, const Original& original,
             const std::vector<Dial>& dials, const Prices& prices, double promise) {
  const std::vector<Dial> open = mixing.layers ? dials : at_rest(dials);
  std::vector<int> rungs;
  rungs.reserve(ladders.size());
  for (const std::optional<int>& rung : mixing.rungs) rungs.push_back(rung.value_or(0));
  const auto planned = [&](bool roughly) {
    Outline outline = ladders.front().rungs.front().outline;
    for (size_t k = 0; k < ladders.size(); ++k)
      ladders[k].take(ladders[k].rungs[rungs[k]].outline, outline);
    Plan plan = plan_in(outline, original, open, prices, prices.cost_at(promise), roughly);
    for (size_t k = 0; k < ladders.size(); ++k) {
      if (const std::optional<double>& error = ladders[k].rungs[rungs[k]].error)
        *plan.expected_divergence += plan.expected_by_method[ladders[k].method] = *error;
    }
    return plan;
  };
  // One ladder at a time, by steps that halve. A plan that is cheap enough beats any that is not.
  for (size_t k = ladders.size(); k-- > 0;) {
    const int top = ladders[k].top();
    if (mixing.rungs[k] || top == 0) continue;
    std::map<int, std::tuple<bool, double, int>> demerits;
    const auto demerit = [&](int rung) {
      if (demerits.contains(rung)) return demerits[rung];
      rungs[k] = rung;
      const Plan plan = planned(true);
      const bool misses = *plan.expected_factor < promise * (1 - 1e-9);
      return demerits[rung] = {misses, misses ? -*plan.expected_factor : *plan.expected_divergence,
                               rung};
    };
    int best = std::ranges::min({0, top}, {}, demerit);
    for (auto step = static_cast<int>(std::bit_floor(static_cast<unsigned>(top))); step > 0;
         step /= 2)
      best = std::ranges::min({std::max(best - step, 0), best, std::min(best + step, top)}, {},
                              demerit);
    rungs[k] = best;
  }
  return planned(false);
}

std::vector<Rung> by_saving(std::vector<Rung> choices, const Original& original,
                            const Prices& prices) {
  Plan plan = unchanged_plan(original);
  const double whole = cost_of(plan, original, {}, prices);
  std::multimap<double, Rung> by_rate;
  for (Rung& choice : choices) {
    plan.outline = choice.outline;
    if (const double saved = whole - cost_of(plan, original, {}, prices); saved > 0)
      by_rate.emplace(choice.error.value_or(0) / saved, choice);
  }
  choices.clear();
  std::ranges::copy(std::views::values(by_rate), std::back_inserter(choices));
  return choices;
}

std::vector<Contribution> contributions_to(Plan plan, const Original& original,
                                           const std::vector<Ladder>& ladders,
                                           const std::vector<Dial>& dials, const Prices& prices) {
  const Prices macs = mac_prices(original);
  std::vector<Contribution> contributions;
  Plan before = unchanged_plan(original);
  Plan after = before;
  const auto add = [&](const std::string& method) {
    if (has_sizes_of(after, before)) return;
    const auto factor = [&](const Prices& counted) {
      const double cost = cost_of(after, original, dials, counted);
      return cost > 0 ? cost_of(before, original, dials, counted) / cost : 1;
    };
    const auto expected = plan.expected_by_method.find(method);
    contributions.push_back({method, factor(prices), factor(macs),
                             expected == plan.expected_by_method.end()
                                 ? std::nullopt
                                 : std::optional(expected->second)});
    before = after;
  };
  const auto add_outline = [&](bool follows_layers) {
    for (const Ladder& ladder : ladders) {
      if (ladder.follows_layers != follows_layers) continue;
      ladder.take(plan.outline, after.outline);
      add(ladder.method);
    }
  };
  add_outline(false);
  for (auto dial = dials.begin(); dial != dials.end(); ++dial) {
    dial->method->size_in(after, dial->place) = dial->method->size_in(plan, dial->place);
    if (dial + 1 == dials.end() || dial[1].method != dial->method) add(dial->method->name());
  }
  add_outline(true);
  return contributions;
}

void share_out(double divergence, std::vector<Contribution>& contributions) {
  double expected = 0;
  for (const Contribution& part : contributions) expected += part.divergence.value_or(0);
  for (Contribution& part : contributions) {
    if (part.divergence > 0) *part.divergence *= divergence / expected;
  }
}

}  // namespace prune
