// Tokens: a transformer's similar tokens are merged after some of its blocks, and its last block
// computes only those that the head reads.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "prune/outlines/method.h"
#include "prune/rebuild/packing.h"
#include "prune/surgery/attention.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// The planner's shares are multiples of one part in so many, from two of them up.
constexpr int kParts = 20;
constexpr int kFewestParts = 2;

double share_of(int parts) { return 1.0 * parts / kParts; }

/// Empty if there is none.
std::string obstacle_to(const TokenCuts& cuts, const Graph& graph) {
  constexpr int kFirstOpsetThatCan = 11;
  if (graph.has_open_size)
    return "the model takes any size, and a cut holds for one. If one will do, export it for that";
  if (graph.opset < kFirstOpsetThatCan) return "ONNX compares floats only from opset 11";
  try {
    with_fewer_tokens(graph, cuts);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

std::vector<Merge> given_merges(const Recipe& recipe, const std::vector<AttentionBlock>& blocks) {
  std::vector<Merge> merges;
  for (const auto& [block, share] : *recipe.tokens) {
    if (block < 1 || block > std::ssize(blocks))
      refuse("there is no block {}: the model has {} that attend to a list of tokens", block,
             blocks.size());
    if (!(share > 0 && share < (merges.empty() ? 1 : merges.back().share)))
      refuse("the share of block {} must be above 0, and below 1 and every earlier one", block);
    merges.push_back({blocks[block - 1].sum, share});
  }
  return merges;
}

/// A block after which the planner may merge. Leaving the share s there, where p was left, adds
/// error · (ln^γ(1/s) - ln^γ(1/p)) to the divergence, and saves (p - s) · later of the cost.
struct MergePlace {
  ValueId sum;
  double error;
  double later;
};

struct Curves {
  std::vector<MergePlace> places{};
  double exponent = 1;  ///< γ
  double merging = 0;   ///< What a merge costs, over p².

  double error_of(const MergePlace& place, double from, double to) const {
    return place.error * (std::pow(-std::log(to), exponent) - std::pow(-std::log(from), exponent));
  }
};

/// Tries two shares at each place.
void measure_errors(Curves& curves, const Workshop& shop) {
  constexpr double kMostMacs = 3e11;
  constexpr std::array kShares{0.5, 0.2};
  const Graph& graph = shop.original.graph;
  const int64_t images = std::clamp<int64_t>(images_within(kMostMacs, graph), 32, 128);
  Probe probe(shop.calibration, graph, probed_images(shop.calibration, images), shop.temperature,
              shop.cache_bytes);
  Stage stage(shop.calibration.context.log, "Tokens", static_cast<double>(curves.places.size()));
  std::vector<std::array<double, 2>> errors;
  double growth = 0;
  int first_change = 0;
  for (const MergePlace& place : curves.places) {
    std::array<double, 2>& own = errors.emplace_back();
    for (size_t k = 0; k < own.size(); ++k) {
      const TokenCuts cuts{{{place.sum, kShares[k]}}, shop.outlines.given.tokens.trims};
      own[k] = usable(probe.divergence(with_fewer_tokens(graph, cuts), first_change));
    }
    growth += std::log(own[1] / own[0]) / static_cast<double>(curves.places.size());
    first_change = graph.producer(place.sum) + 1;
    stage.advance();
  }
  curves.exponent = std::max(growth / std::log(std::log(kShares[1]) / std::log(kShares[0])), 1.0);
  for (size_t k = 0; k < errors.size(); ++k)
    curves.places[k].error =
        std::sqrt(errors[k][0] * errors[k][1] /
                  std::pow(std::log(kShares[0]) * std::log(kShares[1]), curves.exponent));
}

Curves curves_of(const std::vector<Outline>& choices, const Workshop& shop) {
  const Graph& graph = shop.original.graph;
  // Merging stays in floats, so it weighs more beside layers that do not.
  Outline outline = shop.outlines.given;
  if (const auto int8 = shop.outlines.choices.find("int8"); int8 != shop.outlines.choices.end())
    outline.int8 = int8->second.back().int8;
  const Prices prices = prices_in(outline, shop.original, shop.prices);
  Curves curves;
  for (const Outline& choice : std::views::reverse(choices)) {
    MergePlace& place = curves.places.emplace_back(MergePlace{choice.tokens.merges[0].sum, 0, 0});
    for (int index = graph.producer(place.sum) + 1; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      if (is_runnable(graph, node))
        place.later += prices.cost(index, Piece::whole, graph.shape(node.input()).c,
                                   graph.shape(node.output()).c);
    }
  }
  outline.tokens.merges = {{curves.places.back().sum, 0.5}};
  curves.merging = prices_in(outline, shop.original, shop.prices).fixed - prices.fixed;
  measure_errors(curves, shop);
  return curves;
}

struct Schedule {
  std::vector<Merge> merges{};
  double error = 0;
  double saving = 0;
};

/// The one with the least of error - price · saving, by dynamic programming over the share left.
Schedule best_schedule(const Curves& curves, double price) {
  const auto demerit = [&](const Schedule& one) { return one.error - price * one.saving; };
  std::map<int, Schedule> by_parts{{kParts, {}}};
  for (const MergePlace& place : curves.places) {
    for (const auto& [parts, earlier] : std::map(by_parts)) {
      const double from = share_of(parts);
      for (int left = kFewestParts; left < parts; ++left) {
        const double to = share_of(left);
        Schedule next = earlier;
        next.merges.push_back({place.sum, to});
        next.error += curves.error_of(place, from, to);
        next.saving += (from - to) * place.later - from * from * curves.merging;
        if (!by_parts.contains(left) || demerit(next) < demerit(by_parts[left]))
          by_parts[left] = std::move(next);
      }
    }
  }
  return std::ranges::min(std::views::values(by_parts), {}, demerit);
}

std::vector<Rung> rungs_of(const Curves& curves, bool trims) {
  constexpr double kPriceStep = 1.1;
  const MergePlace& first = curves.places.front();
  const double middle = first.error / std::max(first.later, 1e-30);
  std::vector<Rung> rungs;
  double saved = 0;
  for (int step = -100; step <= 100; ++step) {
    Schedule schedule = best_schedule(curves, middle * std::pow(kPriceStep, step));
    if (schedule.saving <= saved) continue;
    saved = schedule.saving;
    rungs.push_back({{.tokens = {std::move(schedule.merges), trims}}, schedule.error});
  }
  return rungs;
}

class TokensMethod final : public OutlineMethod {
 public:
  std::string name() const override { return "tokens"; }
  bool follows_layers() const override { return true; }

  /// Each is the deepest merge after one block, from the last.
  std::vector<Outline> choices(Outlines& outlines, const Rules& rules, const ImageSource&,
                               Log& log) const override {
    const Recipe& recipe = rules.recipe;
    const Graph& graph = rules.original.graph;
    if (!recipe.methods.tokens && !recipe.tokens) return {};
    const std::vector<AttentionBlock> blocks = find_attention(graph);
    TokenCuts& given = outlines.given.tokens;
    given.trims = !blocks.empty() && obstacle_to({.trims = true}, graph).empty();
    if (recipe.tokens) {
      naming(recipe.name + ": tokens", [&] {
        given.merges = given_merges(recipe, blocks);
        if (const std::string obstacle = obstacle_to(given, graph); !obstacle.empty())
          refuse("{}", obstacle);
      });
      return {};
    }
    if (!recipe.target || recipe.target->kind == Target::Kind::parameters) return {};
    std::vector<Outline> choices;
    std::string obstacle = has_attention(graph) ? "its attention is within maps or windows" : "";
    for (const AttentionBlock& block : std::views::reverse(blocks)) {
      if (given.trims && &block == &blocks.back()) continue;
      const TokenCuts cuts{{{block.sum, share_of(kFewestParts)}}, given.trims};
      // An earlier merge would have to pass the same layers.
      if (obstacle = obstacle_to(cuts, graph); !obstacle.empty()) break;
      choices.push_back({.tokens = cuts});
    }
    if (choices.empty() && !obstacle.empty())
      log.note(fmt::format("No tokens are merged: {}.", obstacle));
    return choices;
  }

  std::vector<Rung> rungs(const std::vector<Outline>& choices,
                          const Workshop& shop) const override {
    return shop.calibration.context.agreed(
        [&] { return rungs_of(curves_of(choices, shop), shop.outlines.given.tokens.trims); });
  }

  void take(const Outline& from, Outline& into) const override { into.tokens = from.tokens; }

  void record(const Outline& outline, const Original& original, Recipe& plan) const override {
    plan.tokens.reset();
    if (outline.tokens == TokenCuts{}) return;
    auto& shares = plan.tokens.emplace();
    const std::vector<AttentionBlock> blocks = find_attention(original.graph);
    for (const auto& [sum, share] : outline.tokens.merges) {
      const auto block = std::ranges::find(blocks, sum, &AttentionBlock::sum);
      shares[static_cast<int>(block - blocks.begin()) + 1] = share;
    }
  }

  std::string describe(const Outline& outline, const Original& original) const override {
    if (outline.tokens.merges.empty()) return outline.tokens.trims ? "trimmed the last block" : "";
    Recipe plan;
    record(outline, original, plan);
    std::vector<std::string> steps;
    for (const auto& [block, share] : plan.tokens.value_or(std::map<int, double>()))
      steps.push_back(fmt::format("{:.0f}% after block {}", 100 * share, block));
    return fmt::format("merged the tokens to {}", fmt::join(steps, ", "));
  }
};

}  // namespace

const OutlineMethod& tokens_method() {
  static const TokensMethod kMethod;
  return kMethod;
}

}  // namespace prune
