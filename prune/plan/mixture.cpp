#include "prune/plan/mixture.h"

#include <algorithm>

#include "prune/plan/planner.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

constexpr const char* kResolution = "resolution";
constexpr const char* kDepth = "depth";
constexpr const char* kInt8 = "int8";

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

/// Those that save most for their error come first.
std::vector<int> blocks_in_order(const OutlineErrors& errors, const Original& original,
                                 const Prices& prices) {
  std::vector<std::pair<double, int>> rates;
  Plan plan = unchanged_plan(original);
  const double whole = cost_of(plan, original, {}, prices);
  for (const auto& [block, error] : errors.blocks) {
    plan.outline.removed = {block};
    const double saved = whole - cost_of(plan, original, {}, prices);
    if (saved > 0) rates.emplace_back(error / saved, block);
  }
  std::ranges::sort(rates);
  std::vector<int> blocks;
  blocks.reserve(rates.size());
  for (const auto& [rate, block] : rates) blocks.push_back(block);
  return blocks;
}

}  // namespace

std::vector<Dial> at_rest(std::vector<Dial> dials) {
  for (Dial& dial : dials) put_at_rest(dial);
  return dials;
}

Plan plan_in(const Outline& outline, const OutlineErrors& errors, const Original& original,
             std::vector<Dial> dials, const Prices& prices, double most) {
  const std::vector<bool> removed = removed_nodes(original, outline);
  for (Dial& dial : dials) {
    const std::vector<int> nodes =
        is_width(dial) ? original.groups.groups[dial.place].producers : std::vector{dial.place};
    if (!nodes.empty() && std::ranges::all_of(nodes, [&](int node) { return removed[node]; }))
      put_at_rest(dial);
  }
  Plan plan = plan_within(original, dials, prices_in(outline, original, prices), most);
  plan.outline = outline;
  for (const Dial& dial : dials)
    plan.expected_by_method[dial.method->name()] +=
        std::ranges::find(dial.choices, dial.method->size_in(plan, dial.place), &Choice::size)
            ->error;
  const auto add = [&](const char* method, double error) {
    plan.expected_by_method[method] += error;
    *plan.expected_divergence += error;
  };
  for (const auto& [input, error, zoom] : errors.resolutions) {
    if (input == outline.input) add(kResolution, error);
  }
  for (const auto& [block, error] : errors.blocks) {
    if (contains(outline.removed, block)) add(kDepth, error);
  }
  for (const auto& [int8, error] : errors.precisions) {
    if (!int8.empty() && int8 == outline.int8) add(kInt8, error);
  }
  return plan;
}

Plan best_mixture(const Mixing& mixing, const OutlineErrors& errors, const Original& original,
                  const std::vector<Dial>& dials, const Prices& prices, double most) {
  constexpr int kMostMisses = 3;
  constexpr int kShortestLook = 4;
  const int precisions = mixing.int8 ? static_cast<int>(errors.precisions.size()) : 0;
  const double factor = prices.factor_at(most) * (1 - 1e-9);
  // Less is better. A plan that is cheap enough beats any that is not.
  const auto merit = [&](const Plan& plan) {
    return most > 0 && *plan.expected_factor >= factor ? std::pair(0, *plan.expected_divergence)
                                                       : std::pair(1, -*plan.expected_factor);
  };
  const std::vector<Dial> open = mixing.layers ? dials : at_rest(dials);
  const std::vector<int> blocks =
      mixing.depth ? blocks_in_order(errors, original, prices) : std::vector<int>();
  const auto best_at = [&](int lowering) {
    Outline outline = errors.given;
    if (lowering > 0) {
      outline.input = errors.resolutions[lowering - 1].input;
      outline.zoom = errors.resolutions[lowering - 1].zoom;
    }
    if (precisions > 0) outline.int8 = errors.precisions.front().int8;
    Plan best = plan_in(outline, errors, original, open, prices, most);
    // More layers stay in floats while that is better: by steps that double, and then halve.
    int precision = 0;
    bool widens = true;
    for (int step = 1; step > 0 && precisions > 0; step = widens ? 2 * step : step / 2) {
      if (precision + step >= precisions) {
        widens = false;
        continue;
      }
      outline.int8 = errors.precisions[precision + step].int8;
      if (Plan plan = plan_in(outline, errors, original, open, prices, most);
          merit(plan) <= merit(best)) {
        best = std::move(plan);
        precision += step;
      } else {
        widens = widens && step < kShortestLook;
      }
    }
    int misses = 0;
    for (auto block = blocks.begin(); block != blocks.end() && misses < kMostMisses; ++block) {
      outline = best.outline;
      outline.removed.insert(std::ranges::upper_bound(outline.removed, *block), *block);
      Plan plan = plan_in(outline, errors, original, open, prices, most);
      if (merit(plan) < merit(best)) {
        best = std::move(plan);
      } else {
        ++misses;
      }
    }
    return best;
  };
  Plan best = best_at(mixing.lowering);
  for (int lowering = mixing.lowering + 1;
       lowering <= std::ssize(errors.resolutions) && merit(best).first > 0; ++lowering) {
    if (Plan plan = best_at(lowering); merit(plan) < merit(best)) best = std::move(plan);
  }
  return best;
}

double lasting_divergence(const Plan& plan) {
  const auto found = plan.expected_by_method.find(kResolution);
  return found == plan.expected_by_method.end() ? 0 : found->second;
}

double rounding_divergence(const Plan& plan) {
  const auto found = plan.expected_by_method.find(kInt8);
  return found == plan.expected_by_method.end() ? 0 : found->second;
}

void share_out_beyond_lasting(double divergence, Plan& plan) {
  const double lasting = lasting_divergence(plan);
  const double rest = plan.expected_divergence.value_or(0) - lasting;
  if (rest <= 0) return;
  for (auto& [method, own] : plan.expected_by_method) {
    if (method != kResolution) own *= std::max(divergence - lasting, 0.0) / rest;
  }
  plan.expected_divergence = std::max(divergence, lasting);
}

Outline smallest(const Outlines& outlines) {
  Outline outline = outlines.given;
  if (!outlines.inputs.empty()) outline.input = outlines.inputs.back();
  outline.removed.insert(outline.removed.end(), outlines.blocks.begin(), outlines.blocks.end());
  std::ranges::sort(outline.removed);
  return outline;
}

std::vector<Contribution> contributions_to(Plan plan, const Original& original,
                                           const std::vector<Dial>& dials, const Prices& prices) {
  const Prices macs = mac_prices(original);
  std::vector<Contribution> contributions;
  Plan before = unchanged_plan(original);
  Plan after = before;
  const auto add = [&](const std::string& method) {
    if (after.outline == before.outline && after.widths == before.widths &&
        after.ranks == before.ranks)
      return;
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
  after.outline.input = plan.outline.input;
  add(kResolution);
  after.outline.removed = plan.outline.removed;
  add(kDepth);
  for (auto dial = dials.begin(); dial != dials.end(); ++dial) {
    dial->method->size_in(after, dial->place) = dial->method->size_in(plan, dial->place);
    if (dial + 1 == dials.end() || dial[1].method != dial->method) add(dial->method->name());
  }
  after.outline.int8 = plan.outline.int8;
  add(kInt8);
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
