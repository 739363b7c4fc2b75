#include "prune/inputs/outputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "prune/evaluate/answers.h"
#include "prune/evaluate/layouts/layout.h"
#include "prune/inputs/class_cut.h"
#include "prune/labels/metadata.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// An output that cannot be run is judged by what its last layers read, such as an ArgMax's scores.
void mark_before_tail(ValueId output, Graph& graph) {
  const Meaning meaning = graph.values[output].meaning;
  if (meaning == Meaning::unknown || meaning == Meaning::detections) return;
  std::set<ValueId> marked{output};
  for (const Node& node : graph.nodes | std::views::reverse) {
    const bool passes_on =
        !is_runnable(graph, node) &&
        (meaning == Meaning::values || (node.is<Opaque>() && !node.as<Opaque>()->may_multiply));
    if (!passes_on ||
        std::ranges::none_of(node.outputs, [&](ValueId value) { return marked.contains(value); }))
      continue;
    for (const ValueId input : node.inputs) {
      if (marked.insert(input).second && !graph.is_output(input))
        graph.values[input].meaning = meaning;
    }
  }
}

void mark_outputs(const ModelSource& source, Graph& graph) {
  std::vector<std::string> names;
  for (const ValueId output : graph.outputs) {
    Value& value = graph.values[output];
    names.push_back(value.outer_name());
    if (source.outputs != Meaning::unknown || value.meaning == Meaning::detections)
      value.meaning = source.outputs;
  }
  for (const auto& [name, meaning] : source.outputs_by_name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      refuse("outputs: it has no output '{}', only '{}'", name, fmt::join(names, "', '"));
    graph.values[graph.outputs[found - names.begin()]].meaning = meaning;
  }
  graph.has_first_defaults = source.format_version == 1;
  if (source.format_version == 1) return;
  for (const ValueId output : graph.outputs) mark_before_tail(output, graph);
}

/// Those that find a head among the values: any, or only those that are sure of it.
std::vector<std::string> fitting_layouts(const Graph& graph, const std::vector<ValueId>& values,
                                         bool surely) {
  std::vector<std::string> names = layout_names();
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<Head> head = head_in(name, graph, values);
    return !head || (surely && !head->is_certain);
  });
  return names;
}

/// Empty if it is not taken for a detector.
std::string layout_for(const ModelSource& source, const Graph& graph,
                       const std::vector<ValueId>& values, bool is_asked) {
  if (const std::string& named = source.detection_layout; !named.empty()) {
    if (!contains(layout_names(), named))
      refuse("detections.layout must be one of {}, not '{}'", fmt::join(layout_names(), ", "),
             named);
    if (head_in(named, graph, values)) return named;
  } else {
    if (!task_of(graph).empty() && head_in("yolov8", graph, values)) return "yolov8";
    for (const bool surely : {true, false}) {
      const std::vector<std::string> names = fitting_layouts(graph, values, surely);
      if (names.size() == 1 && (surely || is_asked)) return names[0];
    }
    if (!is_asked) return "";
  }
  const std::vector<std::string> possible = fitting_layouts(graph, values, false);
  if (possible.empty())
    refuse(
        "its outputs have none of the layouts of detections that we know: {}. Export it with its "
        "boxes decoded, or set 'outputs: values'",
        fmt::join(layout_names(), ", "));
  refuse("its outputs may have the layout {}: set detections.layout to the one that they have",
         fmt::join(possible, " or "));
}

void recognise_detections(Model::Contents& model) {
  Graph& graph = model.graph;
  const ModelSource& source = model.source;
  const auto is_meant = [&](ValueId value) {
    return graph.values[value].meaning == Meaning::detections;
  };
  const bool is_asked =
      !source.detection_layout.empty() || std::ranges::any_of(graph.outputs, is_meant);
  std::vector<ValueId> values = leaving_values(graph);
  std::erase_if(values, [&](ValueId value) {
    return !is_meant(value) && graph.values[value].meaning != Meaning::unknown;
  });
  if (!is_asked && source.outputs != Meaning::unknown) values.clear();
  graph.detection_layout = layout_for(source, graph, values, is_asked);
  model.recognised.clear();
  if (graph.detection_layout.empty()) return;
  for (const ValueId value : values) graph.values[value].meaning = Meaning::detections;
  // What the head leaves over, such as a branch for masks, is not of its kind.
  for (const Answer& answer : answers_of(graph).all) {
    if (!answer.kind->traits().has_anchors && is_meant(answer.values.front()))
      graph.values[answer.values.front()].meaning = Meaning::unknown;
  }
  if (source.detection_layout.empty())
    model.recognised = fmt::format("{} gives detections in the layout '{}'.", model.name(),
                                   graph.detection_layout);
}

}  // namespace

Model with_outputs(Model::Contents model, const ModelSource& asked) {
  ModelSource& source = model.source;
  if (asked.outputs != Meaning::unknown || !asked.outputs_by_name.empty()) {
    source.outputs = asked.outputs;
    source.outputs_by_name = asked.outputs_by_name;
  }
  source.format_version = std::min(source.format_version, asked.format_version);
  if (!asked.detection_layout.empty()) source.detection_layout = asked.detection_layout;
  if (!asked.classes.empty() && !model.cut) source.classes = asked.classes;
  naming(model.name(), [&] {
    mark_outputs(source, model.graph);
    recognise_detections(model);
    if (!source.classes.empty() && !model.cut) {
      cut_classes(model);
      mark_outputs(source, model.graph);
      recognise_detections(model);
    }
    const auto is_mask = [&](ValueId value) {
      return model.graph.values[value].meaning == Meaning::masks;
    };
    if (std::ranges::any_of(model.graph.outputs, is_mask) &&
        !answers_of(model.graph).any(&Traits::is_drawn))
      refuse("'outputs: masks' needs an output with a score at each pixel");
  });
  return Model(std::move(model));
}

Warnings doubts_of_outputs(const Graph& graph) {
  std::vector<std::string> names;
  for (const Answer& answer : answers_of(graph).all) {
    if (answer.is_guessed && answer.kind->name() == "values") names.push_back(answer.name);
  }
  if (names.empty()) return {};
  constexpr size_t kMostNames = 4;
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.back() = "...";
  }
  const std::vector<std::string> layouts =
      !graph.detection_layout.empty() ? std::vector<std::string>()
                                      : fitting_layouts(graph, leaving_values(graph), false);
  return {fmt::format(
      "the error of '{}' is measured in raw values, which may not reflect the task. {}. 'outputs: "
      "values' silences this",
      fmt::join(names, "', '"),
      layouts.empty() ? "If it is scores, tags, masks, keypoints, embeddings or detections, set "
                        "'outputs' to that"
                      : fmt::format("If it is a detector, set detections.layout to {}",
                                    fmt::join(layouts, " or ")))};
}

}  // namespace prune
