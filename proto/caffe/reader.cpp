#include "proto/caffe/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "proto/caffe/layer_texts.h"
#include "proto/caffe/layers.h"
#include "proto/caffe/net_graph.h"
#include "proto/caffe/upgrade.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune::caffe {
namespace {

Shape to_shape(const Dims& dims) {
  const bool positive = std::all_of(dims.begin(), dims.end(), [](int64_t dim) { return dim >= 1; });
  if ((dims.size() != 2 && dims.size() != 4) || !positive ||
      element_count({dims.begin() + 1, dims.end()}) > kMaxTensorElements) {
    refuse("its shape {} should be NxCxHxW or NxC, with at most {} values an image",
           to_string(dims), kMaxTensorElements);
  }
  const auto dim = [&](size_t i) { return i < dims.size() ? static_cast<int>(dims[i]) : 1; };
  return {dim(1), dim(2), dim(3)};
}

Shape declared_shape(const Layer& layer, int top) {
  const auto& dummy = layer.dummy_data_param();
  const auto& shapes = layer.has_input_param() ? layer.input_param().shape() : dummy.shape();
  if (!shapes.empty()) {
    const auto& dims = shapes[std::min(top, shapes.size() - 1)].dim();
    const bool labels = dims.size() == 1 || (top > 0 && dims.empty());
    return labels ? Shape{1, 1, 1} : to_shape({dims.begin(), dims.end()});
  }
  if (top > 0) return {};
  if (!dummy.channels().empty() && !dummy.height().empty() && !dummy.width().empty()) {
    return to_shape({1, dummy.channels(0), dummy.height(0), dummy.width(0)});
  }
  const auto& memory = layer.memory_data_param();
  return layer.has_memory_data_param()
             ? to_shape({1, memory.channels(), memory.height(), memory.width()})
             : Shape{};
}

template <class Op>
constexpr bool kHasParameters =
    std::is_same_v<Op, Convolution> || std::is_same_v<Op, Dense> ||
    std::is_same_v<Op, Deconvolution> || std::is_same_v<Op, BatchNorm> ||
    std::is_same_v<Op, Scale> || std::is_same_v<Op, PRelu>;

/// Turns Caffe's mutable blobs into values that are written once.
class GraphBuilder {
 public:
  explicit GraphBuilder(Phase phase) : phase_(phase) {}

  void add(const Layer& layer) {
    switch (role_of(layer)) {
      case Role::source: add_source(layer); break;
      case Role::compute: add_node(layer); break;
      case Role::sink:
        for (const ValueId value : read_bottoms(layer))
          (layer.type() == "Silence" ? silenced_ : judged_).push_back(value);
        note_meaning(layer);
        for (const std::string& top : layer.top()) write_top(top);
    }
  }

  Graph finish() {
    if (graph_.nodes.empty()) refuse("it has no layers that compute anything");
    // Labels feed only losses, so they are not inputs.
    std::erase_if(graph_.inputs, [&](ValueId value) { return graph_.consumers(value).empty(); });
    for (const Node& node : graph_.nodes) {
      for (const ValueId value : node.outputs) {
        if (contains(judged_, value) ||
            (graph_.consumers(value).empty() && !contains(silenced_, value)))
          graph_.outputs.push_back(value);
      }
    }
    if (graph_.inputs.empty() || graph_.outputs.empty())
      refuse("it needs at least one input and one output");
    return std::move(graph_);
  }

 private:
  ValueId write_top(const std::string& name, Shape shape = {}) {
    return blobs_[name] = graph_.add_value(name, shape);
  }

  std::vector<ValueId> read_bottoms(const Layer& layer) const {
    std::vector<ValueId> values;
    for (const std::string& name : layer.bottom()) {
      if (!blobs_.contains(name)) refuse("no earlier layer writes its bottom '{}'", name);
      values.push_back(blobs_.at(name));
    }
    return values;
  }

  void note_meaning(const Layer& sink) {
    if (sink.bottom().empty()) return;
    Meaning& meaning = graph_.values[blobs_.at(sink.bottom(0))].meaning;
    if (sink.type() == "SoftmaxWithLoss" && sink.softmax_param().axis() == 1)
      meaning = Meaning::scores;
    if (sink.type() == "EuclideanLoss" || sink.type() == "ContrastiveLoss")
      meaning = Meaning::values;
  }

  void add_source(const Layer& layer) {
    if (layer.type() == "Parameter") refuse("weights that no layer owns are not supported");
    for (int top = 0; top < layer.top_size(); ++top)
      graph_.inputs.push_back(write_top(layer.top(top), declared_shape(layer, top)));
  }

  /// Caffe loads all the weights of one name into its first layer, so the others need new names.
  std::string unique_name(const Layer& layer) {
    const Operator op = to_operator(layer);
    const bool weighted = std::visit([]<class Op>(const Op&) { return kHasParameters<Op>; }, op);
    std::string name = layer.name();
    for (int number = 2; weighted && names_.contains(name); ++number)
      name = fmt::format("{}_{}", layer.name(), number);
    names_.insert(name);
    return name;
  }

  /// A weight that another layer shares the other way round is, to us, another weight.
  void untie_if_transposed(Node& node) {
    if (node.parameters.empty() || node.parameters[0].shared_as.empty()) return;
    std::string& shared_as = node.parameters[0].shared_as;
    if (is_transposed_.emplace(shared_as, is_transposed(node)).first->second == is_transposed(node))
      return;
    if (phase_ == Phase::train)
      refuse("it shares the transpose of '{}', which cannot be trained here", shared_as);
    shared_as.clear();
  }

  void add_node(const Layer& layer) {
    if (layer.top().empty()) refuse("it has no top");
    Node node{unique_name(layer),
              to_operator(layer),
              read_bottoms(layer),
              {},
              {},
              layer.SerializePartialAsString()};
    for (int i = 0; i < layer.top_size(); ++i) {
      const std::string& top = layer.top(i);
      if (blobs_.contains(top) && (i >= layer.bottom_size() || layer.bottom(i) != top))
        refuse("another layer already writes its top '{}'", top);
      node.outputs.push_back(write_top(top));
    }
    for (const auto& spec : layer.param())
      node.parameters.push_back({{}, spec.lr_mult(), spec.decay_mult(), spec.name()});
    untie_if_transposed(node);
    const std::vector<ValueId> tops = node.outputs;
    const std::vector<ValueId> bottoms = node.inputs;
    if (node.is<Slice>()) node.outputs.resize(1);
    const size_t first_other = node.outputs.size();
    graph_.nodes.push_back(std::move(node));
    // The first node of a Slice has the source of them all.
    for (size_t i = first_other; i < tops.size(); ++i)
      graph_.nodes.push_back({fmt::format("{}:{}", layer.name(), i),
                              to_operator(layer, static_cast<int>(i)),
                              bottoms,
                              {tops[i]}});
  }

  Phase phase_;
  Graph graph_;
  std::set<std::string> names_;
  std::map<std::string, bool> is_transposed_;  ///< By shared weight, as its first layer has it.
  std::map<std::string, ValueId> blobs_;
  std::vector<ValueId> judged_;
  std::vector<ValueId> silenced_;
};

}  // namespace

schema::Phase to_schema(Phase phase) {
  return phase == Phase::train ? schema::TRAIN : schema::TEST;
}

void warn_of_training_layers(const Graph& graph, Warnings& warnings) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (!node.is<BatchNorm>() && !node.is<Dropout>()) continue;
    const auto layer = from_source<Layer>(node.source);
    const auto& norm = layer.batch_norm_param();
    if (norm.has_use_global_stats() ? !norm.use_global_stats()
                                    : layer.has_phase() && layer.phase() == schema::TRAIN)
      names.push_back(node.name);
  }
  if (names.empty()) return;
  warnings.push_back(fmt::format(
      "in a test, Caffe would run '{}' as in training, for their phase or use_global_stats. Here "
      "BatchNorm uses its stored statistics and Dropout drops nothing, so the answers will differ",
      fmt::join(names, "', '")));
}

Graph build_graph(Net& net, Phase phase) {
  upgrade(net);
  if (net.layer_size() > kMaxLayers)
    refuse("{} layers are over the limit of {}", net.layer_size(), kMaxLayers);
  GraphBuilder builder(phase);
  for (Layer& layer : *net.mutable_layer()) {
    layer.clear_blobs();
    naming(fmt::format("layer '{}'", layer.name()), [&] {
      if (is_active(net, layer, to_schema(phase))) builder.add(layer);
    });
  }
  Graph graph = builder.finish();
  graph.name = net.name();
  graph.source = std::make_shared<std::string>(net.SerializePartialAsString());
  return graph;
}

Net read_net(const InputFile& file, Warnings& warnings) {
  const Path& path = file.path;
  Net net;
  const std::string text = read_prototxt_text(file);
  const std::vector<std::string> unknown = parse_text_message(path, text, net);
  if (net.layer().empty() && net.layers().empty()) {
    refuse("{}: it has no layers{}", path.string(),
           contains(unknown, "base_lr") ? "; it looks like a solver, not a network" : "");
  }
  const std::vector<std::string> texts = layer_texts(text);
  for (int i = 0; i < net.layer_size(); ++i)
    net.mutable_layer(i)->set_prune_text(std::ssize(texts) == net.layer_size() ? texts[i] : "");
  if (!unknown.empty()) {
    warnings.push_back(fmt::format("{}: ignoring fields that stock Caffe does not have: {}",
                                   path.string(), fmt::join(unknown, ", ")));
  }
  return net;
}

Graph read_prototxt(const InputFile& file, Phase phase, Warnings& warnings) {
  Net net = read_net(file, warnings);
  Graph graph = naming(file.path.string(), [&] { return build_graph(net, phase); });
  if (phase == Phase::test) warn_of_training_layers(graph, warnings);
  return graph;
}

}  // namespace prune::caffe
