#include "prune/report/info_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "prune/report/json.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool is_prunable(const Graph& graph, const ChannelGroups& groups, const Node& node) {
  return node.has_filters() && is_runnable(graph, node) && groups.why_held(node.output()).empty();
}

/// Whether a layer's outputs can be pruned, and with which others or why not.
std::string pruning_note(const Graph& graph, const ChannelGroups& groups, const Node& node) {
  if (node.is<Opaque>()) return "not run: " + why_not_understood(node);
  if (node.is<Borrowed>()) return "run by ONNX Runtime: " + why_not_understood(node);
  if (!node.has_filters()) return "";
  if (!is_runnable(graph, node)) return "no: it follows a layer that cannot be run";
  if (const std::string held = groups.why_held(node.output()); !held.empty()) return "no: " + held;
  const std::vector<Segment>& parts = groups.segments[node.output()];
  if (parts.size() > 1) {
    std::vector<int> sizes;
    sizes.reserve(parts.size());
    for (const auto& [group, repeat] : parts) sizes.push_back(groups.groups[group].width * repeat);
    return is_refittable(graph, node) ? fmt::format("yes, in parts of {}", fmt::join(sizes, ", "))
                                      : "follows its input";
  }
  const Node& first = graph.nodes[groups.groups[parts[0].group].producers.front()];
  return (&first == &node ? "yes" : fmt::format("yes, together with '{}'", first.name)) +
         (parts[0].repeat > 1 ? fmt::format(", {} at a time", parts[0].repeat) : "");
}

/// The layers whose outputs are held for one reason.
struct Held {
  std::string reason;
  std::vector<std::string> layers{};
  int64_t macs = 0;
};

/// The dearest first.
std::vector<Held> held_layers(const Graph& graph, const ChannelGroups& groups) {
  std::map<std::string, Held> by_reason;
  for (const Node& node : graph.nodes) {
    const std::string reason = node.has_filters() ? groups.why_held(node.output()) : "";
    if (reason.empty()) continue;
    Held& held = by_reason.try_emplace(reason, Held{reason}).first->second;
    held.layers.push_back(node.name);
    held.macs += costs_of(graph, node).covered_macs;
  }
  std::vector<Held> all;
  all.reserve(by_reason.size());
  for (auto& entry : by_reason) all.push_back(std::move(entry.second));
  std::ranges::stable_sort(all, std::greater(), &Held::macs);
  return all;
}

double percent_of(int64_t macs, const Costs& costs) {
  return 100.0 * static_cast<double>(macs) /
         static_cast<double>(std::max<int64_t>(costs.covered_macs, 1));
}

std::string held_text(const std::vector<Held>& all, const Costs& costs) {
  if (all.empty()) return "";
  Table table({"Outputs held, because", ">Layers", ">Share of the MACs"});
  for (const Held& held : all)
    table.add({held.reason, std::to_string(held.layers.size()),
               fmt::format("{:.1f}%", percent_of(held.macs, costs))});
  return table.text() + "Such a layer can still lose inputs, or be split.\n\n";
}

}  // namespace

Documents info_documents(const Model& model, const Warnings& warnings) {
  const Graph& graph = model->graph;
  const ChannelGroups groups = find_channel_groups(graph);
  Table table({"Layer", "Type", "Output", ">MACs", ">Share", ">Parameters", ">Share", "Prunable"});
  const Costs whole = costs_of(graph);
  Json layers = Json::array();
  for (const Node& node : graph.nodes) {
    const Costs costs = costs_of(graph, node);
    const std::string note = pruning_note(graph, groups, node);
    const std::string shape = to_string(graph.shape(node.output()));
    table.add({node.name, type_name(node.op) + (node.is_int8() ? ", int8" : ""), shape,
               costs.covered_macs > 0 ? with_commas(costs.covered_macs) : "",
               share_text(costs.covered_macs, whole.covered_macs),
               costs.parameters > 0 ? with_commas(costs.parameters) : "",
               share_text(costs.parameters, whole.parameters), note});
    layers.push_back({{"name", node.name},
                      {"type", type_name(node.op)},
                      {"output", shape},
                      {"macs", costs.covered_macs},
                      {"parameters", costs.parameters},
                      {"prunable", is_prunable(graph, groups, node)},
                      {"note", note},
                      {"int8", node.is_int8()}});
  }
  Json json = to_json(whole, model->file_bytes);
  json["input"] = to_string(model.input_shape());
  json["layers"] = layers;
  const std::vector<Held> held = held_layers(graph, groups);
  json["held"] = Json::array();
  for (const Held& one : held)
    json["held"].push_back({{"reason", one.reason},
                            {"layers", one.layers},
                            {"macs", one.macs},
                            {"percent", percent_of(one.macs, whole)}});
  std::vector<std::string> inputs;
  for (const ValueId input : graph.fed_inputs())
    inputs.push_back((graph.fed > 1 ? fmt::format("'{}' ", graph.values[input].name) : "") +
                     to_string(graph.shape(input)));
  std::string text = fmt::format("{}\n{}Input {}. ", table.text(), held_text(held, whole),
                                 fmt::join(inputs, ", "));
  if (whole.layers_not_run > 0)
    text += fmt::format(
        "{} layers cannot be run, and these figures leave them out{}.\n", whole.layers_not_run,
        whole.total_macs ? "" : ". The whole model may have many more MACs and parameters");
  text += fmt::format(
      "For one image: {} convolution and {} dense multiply-accumulates (MACs){}.\n{} parameters "
      "({}): {} in convolutions, {} in dense layers.\n",
      with_commas(whole.conv_macs), with_commas(whole.dense_macs),
      whole.covered_macs > whole.macs()
          ? fmt::format(", and {} in deconvolutions",
                        with_commas(whole.covered_macs - whole.macs()))
          : "",
      with_commas(whole.parameters), bytes_text(4 * whole.parameters),
      with_commas(whole.conv_parameters), with_commas(whole.dense_parameters));
  if (model->file_bytes)
    text += fmt::format("The whole file has {}.\n", bytes_text(*model->file_bytes));
  return {text, json_document(json, warnings)};
}

}  // namespace prune
