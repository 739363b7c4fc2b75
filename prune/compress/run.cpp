#include "prune/compress/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "prune/surgery/quantise.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

std::string why_kept_whole(const LayerOutcome& layer, const LayerRule& rule, const Recipe& recipe) {
  if (layer.keep < layer.width) return "";
  if (!layer.held.empty()) return layer.held;
  if (rule.hold || rule.sets_width()) return "the recipe holds it";
  if (!recipe.methods.prune) return "'prune' is not among the methods";
  if (!recipe.target) return "the recipe gives it no width";
  return layer.width <= recipe.round_to ? "round_to allows no narrower width"
                                        : "other changes cost less accuracy";
}

std::string why_in_floats(const Node& layer, const LayerRule& rule, bool was_spared,
                          const Job& job) {
  if (!layer.is_linear()) return "no runtime has an integer kernel for a deconvolution";
  if (was_spared) return "it would cost most of the accuracy that is lost";
  if (rule.int8 || !job.recipe.methods.int8) return "the recipe leaves it so";
  if (reads_probabilities(job.original.graph, layer)) return "it only decodes a softmax";
  return "it would cost more accuracy than its time is worth";
}

}  // namespace

Run run_with(Graph graph, const Job& job, const Context& context) {
  Run run{{with_graph(job.model, std::move(graph)), job.recipe},
          costs_of(job.original.given),
          job.original_file_bytes,
          0,
          job.execution.batch,
          job.test.origin,
          context.device->description()};
  run.compress_seconds = context.stopwatch.seconds();
  if (job.placement) {
    run.prediction = {context.predictor->description().name, {}};
    for (const int layer : job.placement->worse_placed(run.model->graph))
      run.prediction->worse_placed.push_back(job.original.graph.nodes[layer].name);
  }
  // A plan must not depend on how a later release would recognise them.
  for (const ValueId output : job.original.graph.outputs) {
    const Value& value = job.original.graph.values[output];
    auto& named = run.plan.source.outputs_by_name;
    // Scores that the user vouches for are also rescaled, so naming them would change the model.
    if (!value.meaning_is_guessed || value.meaning == Meaning::scores) continue;
    std::erase_if(named, [&](const auto& one) { return one.first == value.outer_name(); });
    named.emplace_back(value.outer_name(), value.meaning);
  }
  // These only guide the planner.
  run.plan.target.reset();
  run.plan.deployment.runtime.clear();
  run.plan.deployment.provider = Provider::cpu;
  run.plan.gpu_profile.clear();
  run.plan.precision = GpuPrecision::fp32;
  run.plan.methods = {};
  run.plan.chooses_zoom = false;

  run.plan.round_to = Recipe().round_to;
  run.plan.layers.clear();
  return run;
}

Run run_with(const Plan& plan, Rebuilt rebuilt, const Job& job, const Meter& meter,
             const Context& context) {
  Run run = run_with(std::move(rebuilt.graph), job, context);
  run.unrounded = std::move(rebuilt.unrounded);
  run.outline = plan.outline;
  run.unmerged = std::move(rebuilt.unmerged);
  std::ranges::set_difference(plan.outline.int8, rebuilt.spared, std::back_inserter(run.int8));
  run.calibration_images = run.plan.images = job.calibration->images();
  if (job.recipe.target)
    run.target = {job.target(), plan.expected_factor, plan.expected_divergence};
  const auto& [given, graph, groups, blocks] = job.original;
  const Rules rules(job.recipe, job.original);
  std::vector<Ladder> ladders;
  for (const OutlineMethod* method : outline_methods())
    ladders.push_back(method->ladder_at(plan.outline));
  run.methods = contributions_to(plan, job.original, ladders, job.dials,
                                 meter.prices.cost ? meter.prices : mac_prices(job.original));
  Outline outline = plan.outline;
  outline.int8 = run.int8;
  for (const OutlineMethod* method : outline_methods()) {
    method->record(outline, job.original, run.plan);
    const auto own = std::ranges::find(run.methods, method->name(), &Contribution::method);
    if (own != run.methods.end()) own->change = method->describe(outline, job.original);
  }
  const std::vector<bool> removed = removed_nodes(job.original, plan.outline);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (!node.has_filters() || !is_runnable(graph, node) || removed[index]) continue;
    const int keep = run.model->graph.shape(node.output()).c;
    const Ranks& ranks = plan.ranks[index];
    run.layers.push_back({node.name, graph.shape(node.output()).c, keep, ranks,
                          groups.why_held(node.output()), rebuilt.errors[index],
                          contains(run.int8, index)});
    run.layers.back().kept_because = why_kept_whole(run.layers.back(), rules.of(index), job.recipe);
    if (!run.int8.empty() && !run.layers.back().int8)
      run.layers.back().float_because =
          why_in_floats(node, rules.of(index), contains(rebuilt.spared, index), job);
    run.layers.back().node = index;
    run.layers.back().original_macs = costs_of(graph, node).covered_macs;
    for (const int piece : pieces_in(run.model->graph, graph, {index}))
      run.layers.back().macs +=
          costs_of(run.model->graph, run.model->graph.nodes[piece]).covered_macs;
    LayerRule rule{node.name, rules.of(index).hold, 0, ranks.spatial, ranks.channel};
    if (run.layers.back().int8) rule.int8 = true;
    const std::vector<Segment>& parts = groups.segments[node.output()];
    if (parts.size() == 1) {
      rule.keep = keep;
    } else if (is_refittable(graph, node) && !rule.hold) {
      for (const auto& [group, repeat] : parts)
        rule.keep_by_part.push_back(plan.widths[group] * repeat);
    }
    run.plan.layers.push_back(std::move(rule));
  }
  for (Contribution& part : run.methods) {
    const auto is_changed = [&](const LayerOutcome& layer) {
      return part.method == "prune"
                 ? layer.keep < layer.width
                 : (part.method == "spatial" ? layer.ranks.spatial : layer.ranks.channel) > 0;
    };
    if (part.change.empty())
      part.change = fmt::format("{} {} of {} layers", part.method == "prune" ? "narrowed" : "split",
                                std::ranges::count_if(run.layers, is_changed), run.layers.size());
  }
  return run;
}

}  // namespace prune
