#include "prune/report/info_report.h"

#include <fmt/format.h>

#include "prune/report/json.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool is_prunable(const Graph& graph, const ChannelGroups& groups, const Node& node) {
  if (!node.is_linear() || !is_runnable(graph, node)) return false;
  const int group = groups.sole_group(node.output());
  return group >= 0 && groups.groups[group].held.empty();
}

/// Whether a layer's outputs can be pruned, and with which others or why not.
std::string pruning_note(const Graph& graph, const ChannelGroups& groups, const Node& node) {
  if (node.is<Opaque>()) return "not run: " + node.as<Opaque>()->reason;
  if (!node.is_linear()) return "";
  if (!is_runnable(graph, node)) return "no: it follows a layer that cannot be run";
  const int index = groups.sole_group(node.output());
  if (index < 0) return "follows its input";
  const ChannelGroup& group = groups.groups[index];
  if (!group.held.empty()) return "no: " + group.held;
  const Node& first = graph.nodes[group.producers.front()];
  return &first == &node ? "yes" : fmt::format("yes, together with '{}'", first.name);
}

}  // namespace

Documents info_documents(const Model& model, const Warnings& warnings) {
  const Graph& graph = model->graph;
  const ChannelGroups groups = find_channel_groups(graph);
  Table table({"Layer", "Type", "Output", ">MACs", ">Parameters", "Prunable"});
  Json layers = Json::array();
  for (const Node& node : graph.nodes) {
    const Costs costs = costs_of(graph, node);
    const std::string note = pruning_note(graph, groups, node);
    const std::string shape = to_string(graph.shape(node.output()));
    table.add({node.name, type_name(node.op), shape,
               costs.macs() > 0 ? with_commas(costs.macs()) : "",
               costs.parameters > 0 ? with_commas(costs.parameters) : "", note});
    layers.push_back({{"name", node.name},
                      {"type", type_name(node.op)},
                      {"output", shape},
                      {"macs", costs.macs()},
                      {"parameters", costs.parameters},
                      {"prunable", is_prunable(graph, groups, node)},
                      {"note", note}});
  }
  const Costs costs = costs_of(graph);
  Json json = to_json(costs, model->file_bytes);
  json["input"] = to_string(model.input_shape());
  json["layers"] = layers;
  std::string text = fmt::format("{}\nInput {}. ", table.text(), to_string(model.input_shape()));
  if (costs.layers_not_run > 0)
    text += fmt::format(
        "{} layers cannot be run, and these figures leave them out{}.\n", costs.layers_not_run,
        costs.total_macs ? "" : ". The whole model may have many more MACs and parameters");
  text += fmt::format(
      "For one image: {} convolution and {} dense multiply-accumulates (MACs){}.\n{} parameters "
      "({}): {} in convolutions, {} in dense layers.\n",
      with_commas(costs.conv_macs), with_commas(costs.dense_macs),
      costs.covered_macs > costs.macs()
          ? fmt::format(", and {} in deconvolutions",
                        with_commas(costs.covered_macs - costs.macs()))
          : "",
      with_commas(costs.parameters), bytes_text(4 * costs.parameters),
      with_commas(costs.conv_parameters), with_commas(costs.dense_parameters));
  if (model->file_bytes)
    text += fmt::format("The whole file has {}.\n", bytes_text(*model->file_bytes));
  return {text, json_document(json, warnings)};
}

}  // namespace prune
