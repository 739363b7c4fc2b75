// int8: a layer's weights and inputs are rounded to 8 bits, so that a runtime multiplies integers.

#include "proto/onnx/writer.h"
#include "prune/methods/outlines.h"
#include "prune/surgery/integer_part.h"
#include "runtime/error.h"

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
  return recipe.int8.symmetric && runtime != "onnxruntime" ? Placement::tensorrt
                                                           : Placement::onnx_runtime;
}

/// Why the planner can have no use for it. Empty if it may.
std::string why_no_faster(const Target& target) {
  if (target.table.empty() &&
      (target.runtime == "native" || target.runtime == "cuda" || target.runtime == "caffe"))
    return fmt::format("the runtime '{}' has none", target.runtime);
  return "";
}

}  // namespace

void add_int8(Outlines& outlines, const Rules& rules, Log& log) {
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
    if (!asked && recipe.methods.int8 && is_timed) outlines.int8.push_back(index);
  }
  if (!outlines.may_quantise()) return;
  outlines.given.symmetric = recipe.int8.symmetric;
  outlines.given.placement = placement_for(recipe);
  std::string obstacle = obstacle_in(graph);
  if (obstacle.empty() && is_timed) obstacle = why_no_faster(*recipe.target);
  if (obstacle.empty()) return;
  if (!outlines.given.int8.empty()) refuse("{}: int8: {}", recipe.name, obstacle);
  outlines.int8.clear();
  log.note(fmt::format("No layer can be int8: {}.", obstacle));
}

}  // namespace prune
