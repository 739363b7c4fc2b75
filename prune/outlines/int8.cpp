// int8: a layer's weights and inputs are rounded to 8 bits, so that a runtime multiplies integers.

#include "proto/onnx/writer.h"
#include "prune/outlines/method.h"
#include "prune/plan/precisions.h"
#include "prune/rebuild/packing.h"
#include "prune/surgery/integer_part.h"
#include "prune/survey/levels.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Empty if there is none.
std::string obstacle_in(const Graph& graph) {
  return graph.opset == 0
             ? "Caffe has no int8, so convert the model to ONNX first, with 'prune convert'"
             : onnx::obstacle_to_int8(graph);
}

Placement placement_for(const Recipe& recipe) {
  const std::string& runtime = recipe.deployment.runtime;
  if (runtime == "openvino") return Placement::openvino;
  if (recipe.deployment.provider == Provider::tensorrt) return Placement::tensorrt;
  return recipe.int8.symmetric && runtime != "onnxruntime" ? Placement::tensorrt
                                                           : Placement::onnx_runtime;
}

/// Why the planner can have no use for it. Empty if it may.
std::string why_no_faster(const Target& target, Provider provider) {
  if (provider == Provider::cuda)
    return "the provider 'cuda' only simulates it; 'tensorrt' runs it";
  if (target.table.empty() &&
      (target.runtime == "native" || target.runtime == "cuda" || target.runtime == "caffe"))
    return fmt::format("the runtime '{}' has none", target.runtime);
  return "";
}

/// Those that the planner may quantise.
std::vector<int> open_layers(Outlines& outlines, const Rules& rules, Log& log) {
  std::vector<int> open;
  const Recipe& recipe = rules.recipe;
  const Graph& graph = rules.original.graph;
  const bool is_timed = recipe.target && recipe.target->counts_time();
  const bool takes_all = recipe.methods.int8 && !is_timed && !recipe.int8.only_for_time;
  const std::vector<bool> removed = removed_nodes(rules.original, outlines.given);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (!may_be_int8(graph, graph.nodes[index]) || removed[index]) continue;
    // Layers that share their weights go together.
    const std::optional<bool> asked = rules.of(twins_of(graph, graph.nodes[index]).front()).int8;
    if (!asked && reads_probabilities(graph, graph.nodes[index])) continue;
    if (asked.value_or(takes_all)) outlines.given.int8.push_back(index);
    if (!asked && takes_all) outlines.may_spare.push_back(index);
    if (!asked && recipe.methods.int8 && is_timed) open.push_back(index);
  }
  if (open.empty() && outlines.given.int8.empty()) return {};
  outlines.given.symmetric = recipe.int8.symmetric;
  outlines.given.placement = placement_for(recipe);
  std::string obstacle = obstacle_in(graph);
  if (obstacle.empty() && is_timed)
    obstacle = why_no_faster(*recipe.target, recipe.deployment.provider);
  if (obstacle.empty()) return open;
  if (!outlines.given.int8.empty()) refuse("{}: int8: {}", recipe.name, obstacle);

  log.note(fmt::format("No layer can be int8: {}.", obstacle));
  return {};
}

class Int8Method final : public OutlineMethod {
 public:
  std::string name() const override { return "int8"; }
  bool is_plain() const override { return true; }
  bool follows_layers() const override { return true; }

  std::vector<Outline> choices(Outlines& outlines, const Rules& rules, const ImageSource&,
                               Log& log) const override {
    const Outline open{.int8 = open_layers(outlines, rules, log)};
    return open.int8.empty() ? std::vector<Outline>() : std::vector{open};
  }

  std::vector<Rung> rungs(const std::vector<Outline>& choices,
                          const Workshop& shop) const override {
    Context& context = shop.calibration.context;
    if (!context.agreed([&] { return static_cast<bool>(shop.prices.int8_cost); })) return {};
    const Outline& given = shop.outlines.given;
    std::vector<int> layers;
    std::ranges::merge(given.int8, choices.back().int8, std::back_inserter(layers));
    const LevelSurvey survey =
        survey_levels(shop.calibration.in_haste(shop.original.graph), shop.original.graph, layers,
                      {given.placement, given.symmetric}, shop.temperature);
    return context.agreed([&] {
      const std::vector<Precision> precisions =
          precisions_of(shop.original, given, choices.back().int8, shop.prices, survey.errors);
      std::vector<Rung> found;
      for (auto one = precisions.rbegin() + 1; one != precisions.rend(); ++one)
        found.push_back({{.int8 = one->int8}, one->error - precisions.back().error});
      return found;
    });
  }

  Outline cheapest(const std::vector<Outline>& choices, const Outline& given,
                   const Original& original, const Prices& prices) const override {
    if (!prices.int8_cost) return given;
    return {.int8 = precisions_of(original, given, choices.back().int8, prices, {}).front().int8};
  }

  void take(const Outline& from, Outline& into) const override { into.int8 = from.int8; }

  /// Each layer's own rule says whether it is int8. Of where the model will run, a plan keeps only
  /// what shaped it.
  void record(const Outline& outline, const Original&, Recipe& plan) const override {
    plan.deployment.runtime = outline.placement == Placement::openvino ? "openvino"
                              : outline.placement == Placement::onnx_runtime && outline.symmetric
                                  ? "onnxruntime"
                                  : "";
    if (outline.int8.empty()) std::tie(plan.int8, plan.deployment) = std::pair<Int8, Deployment>();
  }

  std::string describe(const Outline& outline, const Original& original) const override {
    const Graph& graph = original.graph;
    const std::vector<bool> removed = removed_nodes(original, outline);
    int layers = 0;
    for (size_t index = 0; index < removed.size(); ++index)
      layers += !removed[index] && graph.nodes[index].has_filters() &&
                        is_runnable(graph, graph.nodes[index])
                    ? 1
                    : 0;
    const auto quantised =
        std::ranges::count_if(outline.int8, [&](int layer) { return !removed[layer]; });
    return quantised == 0 ? "" : fmt::format("quantised {} of {} layers", quantised, layers);
  }
};

}  // namespace

const OutlineMethod& int8_method() {
  static const Int8Method kMethod;
  return kMethod;
}

}  // namespace prune
