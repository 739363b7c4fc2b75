#include "proto/caffe/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "proto/caffe/layers.h"
#include "runtime/graph/shapes.h"

namespace prune::caffe {
namespace {

constexpr std::array kStockSources{"Data",  "DummyData",  "HDF5Data",  "ImageData",
                                   "Input", "MemoryData", "WindowData"};

void update_learning(const Node& node, Layer& layer) {
  const int count = static_cast<int>(node.parameters.size());
  while (layer.param_size() > count) layer.mutable_param()->RemoveLast();
  for (int i = 0; i < layer.param_size(); ++i) {
    if (node.parameters[i].shared_as.empty()) layer.mutable_param(i)->clear_name();
  }
}

Layer to_layer(const Graph& graph, const Node& node) {
  auto layer = from_source<Layer>(node.source);
  const Layer original = layer;
  layer.set_name(node.name);
  layer.clear_bottom();

  for (const ValueId value : node.inputs) layer.add_bottom(graph.values[value].name);
  for (int i = 0; i < std::ssize(node.outputs); ++i)
    layer.set_top(i, graph.values[node.outputs[i]].name);
  if (!is_runnable(graph, node)) {
    if (layer.SerializePartialAsString() != original.SerializePartialAsString())
      layer.clear_prune_text();
    return layer;
  }
  layer.clear_prune_text();
  update_settings(node.op, layer);
  if (node.is_linear()) update_learning(node, layer);
  return layer;
}

/// A layer that has kept its own text is written as that.
std::string prototxt_of(Net net) {
  google::protobuf::RepeatedPtrField<Layer> layers;
  layers.Swap(net.mutable_layer());
  std::string text = to_text(net);
  for (Layer& layer : layers) {
    if (!layer.prune_text().empty()) {
      text += layer.prune_text() + "\n";
      continue;
    }
    layer.clear_prune_text();
    Net one;
    one.add_layer()->Swap(&layer);
    text += to_text(one);
  }
  return text;
}

void clear_rules(Layer& layer) {
  layer.clear_include();
  layer.clear_exclude();
}

/// Keeps the name, batch and rank that the original declared.
Layer input_layer(const Net& original, const Value& input) {
  Layer layer;
  layer.set_name(input.name);
  layer.set_type("Input");
  layer.add_top(input.name);
  Dims dims{1, input.shape.c, input.shape.h, input.shape.w};
  for (const Layer& source : original.layer()) {
    const auto& shapes = source.input_param().shape();
    const auto top = std::find(source.top().begin(), source.top().end(), input.name);
    if (shapes.empty() || top == source.top().end()) continue;
    const auto& declared =
        shapes[std::min<int>(top - source.top().begin(), shapes.size() - 1)].dim();
    if (!declared.empty()) dims[0] = declared[0];
    if (declared.size() == 2 && input.shape.area() == 1) dims.resize(2);
    if (source.top_size() == 1) layer.set_name(source.name());
  }
  layer.mutable_input_param()->add_shape()->mutable_dim()->Add(dims.begin(), dims.end());
  return layer;
}

/// A DummyData layer beside the images is a constant, and stays one.
void add_inputs(const Graph& graph, const Net& original, Net& net) {
  const std::string& images = graph.values[graph.inputs.front()].name;
  std::set<const Layer*> constants;
  for (const ValueId input : graph.inputs) {
    const auto constant =
        std::find_if(original.layer().begin(), original.layer().end(), [&](const Layer& layer) {
          return layer.type() == "DummyData" && is_active(original, layer, schema::TEST) &&
                 contains(layer.top(), graph.values[input].name) && !contains(layer.top(), images);
        });
    if (constant == original.layer().end()) {
      *net.add_layer() = input_layer(original, graph.values[input]);
    } else if (constants.insert(&*constant).second) {
      *net.add_layer() = *constant;
    }
  }
}

void add_closing_softmaxes(const Graph& graph, const Net& original, Net& net) {
  std::set<std::string> taken;
  for (const Value& value : graph.values) taken.insert(value.name);
  for (const Node& node : graph.nodes) taken.insert(node.name);
  for (const ValueId output : graph.outputs) {
    const std::string& blob = graph.values[output].name;
    const auto judges = [&](const Layer& loss) {
      return loss.type() == "SoftmaxWithLoss" && !loss.bottom().empty() && loss.bottom(0) == blob;
    };
    if (!graph.consumers(output).empty() ||
        std::none_of(original.layer().begin(), original.layer().end(), judges))
      continue;
    std::string name = output == graph.outputs.back() ? "prob" : blob + "/prob";
    while (!taken.insert(name).second) name += "_";
    Layer& layer = *net.add_layer();
    layer.set_name(name);
    layer.set_type("Softmax");
    layer.add_bottom(blob);
    layer.add_top(name);
  }
}

/// Caffe takes any blob that nothing reads for an output.
void add_silence(const Graph& graph, Net& net) {
  Layer layer;
  for (const Node& node : graph.nodes) {
    for (const ValueId value : node.outputs) {
      if (!graph.is_output(value) && graph.consumers(value).empty())
        layer.add_bottom(graph.values[value].name);
    }
  }
  layer.set_name("silence");
  layer.set_type("Silence");
  if (!layer.bottom().empty()) *net.add_layer() = layer;
}

void warn_of_lost_blobs(const Net& net, Warnings& warnings) {
  std::set<std::string> written;
  for (const Layer& layer : net.layer()) {
    for (const std::string& bottom : layer.bottom()) {
      if (written.contains(bottom)) continue;
      warnings.push_back(
          fmt::format("the training network's layer '{}' reads '{}', which was folded away; point "
                      "it at another blob",
                      layer.name(), bottom));
    }
    written.insert(layer.top().begin(), layer.top().end());
  }
}

}  // namespace

std::string deploy_prototxt(const Graph& graph) {
  const Net original = net_of(graph);
  Net net;
  if (!graph.name.empty()) net.set_name(graph.name);
  // A layer that is written as its own text still has its rules.
  if (original.has_state()) (*net.mutable_state() = original.state()).clear_phase();
  add_inputs(graph, original, net);
  for (const Node& node : graph.nodes) {
    if (!node.source.empty()) clear_rules(*net.add_layer() = to_layer(graph, node));
  }
  add_silence(graph, net);
  add_closing_softmaxes(graph, original, net);
  return prototxt_of(std::move(net));
}

std::optional<std::string> train_val_prototxt(const Graph& graph, Warnings& warnings) {
  const Net original = net_of(graph);
  const auto& layers = original.layer();
  if (std::all_of(layers.begin(), layers.end(), [](const Layer& layer) {
        return role_of(layer) == Role::compute || layer.type() == "Input" ||
               layer.type() == "Silence";
      })) {
    return std::nullopt;
  }
  std::set<std::string> in_graph;
  std::set<std::string> training_only;
  for (const Layer& layer : layers) {
    if (role_of(layer) == Role::compute)
      (is_active(original, layer, schema::TEST) ? in_graph : training_only).insert(layer.name());
  }

  Net net = original;
  net.clear_layer();
  int next = 0;
  for (const Layer& layer : layers) {
    if (role_of(layer) != Role::compute || !in_graph.contains(layer.name())) {
      Layer& copy = *net.add_layer() = layer;
      // Stock Caffe must load its own data layers, so those lose any fields of a fork.
      if (contains(kStockSources, layer.type())) copy.clear_prune_text();
      if (role_of(layer) == Role::compute &&
          (layer.has_convolution_param() || layer.has_inner_product_param()))
        warnings.push_back(
            fmt::format("layer '{}' runs only in training, so its weights are not written and "
                        "Caffe will fill them afresh",
                        layer.name()));
      continue;
    }
    // A split layer's last piece has its name, and a folded layer has no node.
    const auto named =
        std::find_if(graph.nodes.begin() + next, graph.nodes.end(), [&](const Node& node) {
          return node.name == layer.name() ||
                 (node.name.starts_with(layer.name() + "_") && !layer.top().empty() &&
                  graph.values[node.output()].name == layer.top(0) &&
                  from_source<Layer>(node.source).name() == layer.name());
        });
    for (; named != graph.nodes.end() && next <= named - graph.nodes.begin(); ++next) {
      if (graph.nodes[next].source.empty()) continue;
      Layer& piece = *net.add_layer() = to_layer(graph, graph.nodes[next]);
      if (!training_only.contains(layer.name())) continue;
      clear_rules(piece);  // One layer now serves for the twins of the two phases.
      if (piece.has_batch_norm_param()) piece.mutable_batch_norm_param()->clear_use_global_stats();
    }
  }
  warn_of_lost_blobs(net, warnings);
  return prototxt_of(std::move(net));
}

void write_weights(const Graph& graph, const std::function<void(std::string_view)>& write) {
  Net part;
  part.set_name(graph.name);
  write(part.SerializeAsString());
  // Concatenated messages merge, so only one layer's weights are ever copied.
  for (const Node& node : graph.nodes) {
    if (node.parameters.empty()) continue;
    part.Clear();
    Layer& layer = *part.add_layer() = to_layer(graph, node);
    layer.clear_prune_text();
    // Caffe gives a shared slope no axes, and refuses any other shape.
    const bool scalar = node.is<PRelu>() && node.as<PRelu>()->shared && node.weight().size() == 1;
    for (const Parameter& parameter : node.parameters) {
      const bool flips = layer.blobs().empty() && is_runnable(graph, node) && is_transposed(node);
      to_blob(scalar  ? parameter.tensor.reshaped({})
              : flips ? transposed(parameter.tensor)
                      : parameter.tensor,
              *layer.add_blobs());
    }
    write(part.SerializeAsString());
  }
}

void write_weights(const Graph& graph, const Path& path) {
  FileWriter file(path);
  write_weights(graph, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

}  // namespace prune::caffe
