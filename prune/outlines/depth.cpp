// Depth: a residual block goes, and the layers after it are refitted to make up for it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "prune/outlines/method.h"
#include "prune/rebuild/packing.h"
#include "prune/rebuild/rebuild.h"
#include "prune/rebuild/shortcuts.h"
#include "prune/recipe/suggest.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"

namespace prune {

namespace {

/// Those that the planner may remove.
std::vector<int> open_blocks(Outlines& outlines, const Rules& rules) {
  const Recipe& recipe = rules.recipe;
  const std::vector<Block>& blocks = rules.original.blocks;
  const auto is_called = [](const Block& block, const std::string& name) {
    return name == block.name || name == block.sum;
  };
  std::vector<std::string> names;
  std::vector<int> open;
  for (int index = 0; index < std::ssize(blocks); ++index) {
    const Block& block = blocks[index];
    names.push_back(block.name);
    const bool has_rule = std::ranges::any_of(block.nodes, [&](int node) {
      const LayerRule& rule = rules.of(node);
      return rule.hold || rule.sets_width() || rule.spatial > 0 || rule.channel > 0;
    });
    if (std::ranges::any_of(recipe.remove, std::bind_front(is_called, std::cref(block)))) {
      outlines.given.removed.push_back(index);
    } else if (recipe.methods.depth && recipe.target && !has_rule) {
      open.push_back(index);
    }
  }
  for (const std::string& name : recipe.remove) {
    if (std::ranges::none_of(blocks, [&](const Block& block) { return is_called(block, name); }))
      refuse("{}: remove: '{}' is no residual block that can be removed{}", recipe.name, name,
             blocks.empty() ? "; the model has none" : suggestion(name, names));
  }
  return open;
}

/// The layers after a block, as far as the next that makes up for a shortcut.
std::vector<int> neighbours_of(const Block& block, const Graph& graph) {
  constexpr size_t kMostLayers = 4;
  std::vector<int> nodes;
  for (int index = block.nodes.back() + 1; index < std::ssize(graph.nodes); ++index) {
    if (!is_refittable(graph, graph.nodes[index]) || graph.shares_parameters(graph.nodes[index]))
      continue;
    nodes.push_back(index);
    if (nodes.size() == kMostLayers || !shortcuts_of(graph, index).empty()) break;
  }
  return nodes;
}

/// A block is scored once its neighbours are refitted, which often changes the order of blocks
/// (Wang and Wu, arXiv 2202.07861). Where that would take long, it is done for those that look best
/// without, and the others are taken to gain as little by it as any of those.
std::vector<Rung> block_errors(const std::vector<int>& blocks, const Workshop& shop) {
  constexpr double kMostMacs = 1e12;
  constexpr int64_t kImages = 64;
  const Original& original = shop.original;
  Context& context = shop.calibration.context;
  const int64_t cache_bytes = shop.cache_bytes / 2;
  Calibration few = shop.calibration.with_fewer(kImages, kImages / 4);
  few.most_variants = std::min(few.most_variants, 2);
  const int64_t refits =
      std::min(std::ssize(blocks),
               std::max<int64_t>(images_within(kMostMacs, original.graph) / kImages / 4, 2));
  std::optional<Probe> probe;
  const auto divergence = [&](const Graph& graph, int block) {
    return context.agreed([&] {
      if (!probe)
        probe.emplace(few, original.graph,
                      probed_images(shop.calibration,
                                    std::min(kImages / 2, std::ssize(shop.calibration.held_out))),
                      shop.temperature, cache_bytes);
      return usable(probe->divergence(graph, original.blocks[block].nodes.front()));
    });
  };
  Stage stage(context.log, "Depth", static_cast<double>(std::ssize(blocks) + 6 * refits));
  const int64_t macs = costs_of(original.graph).macs();
  std::vector<double> errors;
  std::vector<std::pair<double, size_t>> order;
  for (const int block : blocks) {
    const Graph without = outlined(original.graph, original, {.removed = {block}});
    errors.push_back(divergence(without, block));
    order.emplace_back(errors.back() / static_cast<double>(macs - costs_of(without).macs()),
                       order.size());
    stage.advance();
  }
  std::ranges::sort(order);
  double most_left = 0;
  for (const auto& [rate, k] : std::span(order).first(refits)) {
    Plan plan = unchanged_plan(original);
    plan.outline.removed = {blocks[k]};
    plan.refitted = neighbours_of(original.blocks[blocks[k]], original.graph);
    plan.relu_aware = false;
    FitStore none;
    const double left =
        divergence(rebuild(few, original, plan, none, cache_bytes).graph, blocks[k]) / errors[k];
    errors[k] *= std::min(left, 1.0);
    most_left = std::clamp(left, most_left, 1.0);
    stage.advance(6);
  }
  for (const auto& [rate, k] : std::span(order).subspan(refits)) errors[k] *= most_left;
  std::vector<Rung> found;
  found.reserve(blocks.size());
  for (size_t k = 0; k < blocks.size(); ++k) found.push_back({{.removed = {blocks[k]}}, errors[k]});
  return found;
}

class DepthMethod final : public OutlineMethod {
 public:
  std::string name() const override { return "depth"; }

  std::vector<Outline> choices(Outlines& outlines, const Rules& rules, const ImageSource&,
                               Log&) const override {
    const std::vector<int> open = open_blocks(outlines, rules);
    if (open.empty()) return {};
    Outline all;
    std::ranges::merge(outlines.given.removed, open, std::back_inserter(all.removed));
    return {all};
  }

  /// Each removes one block more.
  std::vector<Rung> rungs(const std::vector<Outline>& choices,
                          const Workshop& shop) const override {
    Rung last{shop.outlines.given, 0};
    std::vector<int> open;
    std::ranges::set_difference(choices.back().removed, last.outline.removed,
                                std::back_inserter(open));
    const std::vector<Rung> alone = block_errors(open, shop);
    std::vector<Rung> found = shop.calibration.context.agreed(
        [&] { return by_saving(alone, shop.original, shop.prices); });
    for (Rung& rung : found) {
      std::vector<int>& removed = last.outline.removed;
      removed.insert(std::ranges::upper_bound(removed, rung.outline.removed[0]),
                     rung.outline.removed[0]);
      *last.error += *rung.error;
      rung = last;
    }
    return found;
  }

  void take(const Outline& from, Outline& into) const override { into.removed = from.removed; }

  void record(const Outline& outline, const Original& original, Recipe& plan) const override {
    plan.remove.clear();
    for (const int block : outline.removed) plan.remove.push_back(original.blocks[block].name);
  }

  std::string describe(const Outline& outline, const Original& original) const override {
    constexpr size_t kMostNamed = 3;
    if (outline.removed.empty()) return "";
    if (outline.removed.size() > kMostNamed)
      return fmt::format("removed {} blocks", outline.removed.size());
    Recipe plan;
    record(outline, original, plan);
    return fmt::format("removed {}", fmt::join(plan.remove, ", "));
  }
};

}  // namespace

const OutlineMethod& depth_method() {
  static const DepthMethod kMethod;
  return kMethod;
}

}  // namespace prune
