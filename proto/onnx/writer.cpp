#include "proto/onnx/writer.h"

#include <algorithm>
#include <limits>

#include "proto/onnx/spelling.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

std::string bytes_of(const schema::ModelProto& model) {
  if (model.ByteSizeLong() > std::numeric_limits<int>::max())
    refuse("the model is over ONNX's limit of 2 GiB");
  return model.SerializePartialAsString();
}

/// The Scale that a BatchNorm's node takes in, or null.
const Node* scale_after(const Graph& graph, const Node& node) {
  const int next = node.is<BatchNorm>() ? graph.sole_consumer(node.output()) : -1;
  return next >= 0 && graph.nodes[next].is<Scale>() ? &graph.nodes[next] : nullptr;
}

class Rewriter {
 public:
  explicit Rewriter(const Graph& graph)
      : graph_(graph), assembly_(from_source<schema::ModelProto>(*graph.source), names_of(graph)) {}

  schema::ModelProto run() && {
    for (const Node& node : graph_.nodes) {
      if (!node.source.empty() && !absorbed_.contains(&node)) add(node);
    }
    schema::ModelProto model = std::move(assembly_).finish();
    // Before this version, every initializer had to be an input too.
    model.set_ir_version(std::max<int64_t>(model.ir_version(), 4));
    return model;
  }

 private:
  static std::set<std::string> names_of(const Graph& graph) {
    std::set<std::string> names;
    for (const Value& value : graph.values) names.insert(value.name);
    return names;
  }

  void add(const Node& node) {
    auto source = from_source<NodeProto>(node.source);
    const int rank = static_cast<int>(integer_of(source, kRankAttribute, 4));
    remove_attribute(source, kRankAttribute);
    if (node.is<Flatten>() && source.op_type() == "Reshape") {
      // Its shape may hold a width that has changed.
      source.clear_attribute();
      source.set_input(
          1, assembly_.integers(node.name + ".shape", rank == 2 ? Dims{0, -1} : Dims{0, -1, 1, 1}));
    }
    if (node.is<Resize>() && node.as<Resize>()->size[0] > 0)
      source.set_input(3, sizes_at_any_width(node, source));
    if (node.parameters.empty()) return assembly_.add(std::move(source));

    const Node* scale = scale_after(graph_, node);
    const std::string& output = graph_.values[(scale != nullptr ? *scale : node).output()].name;
    // The pieces of a split layer share its source, and only the first reads what that did.
    const bool is_first = spelled_.insert(source.output(0)).second && !source.input().empty();
    const std::string input = is_first ? source.input(0) : graph_.values[node.input()].name;
    // Something may yet ask for the shape of a value that was folded away.
    for (const ValueId value : node.folded_away)
      assembly_.set_alias(graph_.values[value].name, output);
    source.set_name(node.name);
    source.clear_output();
    source.add_output(output);
    if (!node.is<BatchNorm>())
      return spell(graph_, node, {input}, rank, std::move(source), assembly_);
    absorbed_.insert(scale);
    spell_batch_norm(node, scale, input, std::move(source), assembly_);
  }

  /// The input's own batch and channels, then the rows and columns that the source asks for.
  std::string sizes_at_any_width(const Node& node, const NodeProto& source) {
    const auto part = [&](const std::string& list, int64_t begin) {
      return assembly_.add_step("Slice",
                                {list, assembly_.integers(node.name + ".begin", {begin}),
                                 assembly_.integers(node.name + ".end", {begin + 2})},
                                node.name);
    };
    std::string sizes =
        assembly_.add_step("Concat",
                           {part(assembly_.add_step("Shape", {source.input(0)}, node.name), 0),
                            part(source.input(3), 2)},
                           node.name);
    set_integer(assembly_.last(), "axis", 0);
    return sizes;
  }

  const Graph& graph_;
  Assembly assembly_;
  std::set<const Node*> absorbed_;
  std::set<std::string> spelled_;
};

class Exporter {
 public:
  explicit Exporter(const Graph& graph)
      : graph_(graph),
        names_(graph.values.size()),
        ranks_(graph.values.size(), 4),
        assembly_({}, {}) {
    // In-place layers share a name, and the last of them keeps it.
    for (const ValueId input : graph.inputs)
      names_[input] = assembly_.fresh_name(graph.values[input].name);
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const ValueId value : node->outputs)
        names_[value] = assembly_.fresh_name(graph.values[value].name);
    }
  }

  schema::ModelProto run() && {
    for (const Node& node : graph_.nodes) {
      if (!absorbed_.contains(&node)) add(node);
    }
    schema::ModelProto model = std::move(assembly_).finish();
    model.set_ir_version(7);
    model.set_producer_name("prune");
    model.add_opset_import()->set_version(kOwnOpset);
    schema::GraphProto& body = *model.mutable_graph();
    body.set_name(graph_.name.empty() ? "network" : graph_.name);
    for (const ValueId value : graph_.inputs) declare(value, *body.add_input());
    for (auto value = graph_.outputs.rbegin(); value != graph_.outputs.rend(); ++value)
      declare(*value, *body.add_output());
    return model;
  }

 private:
  void add(const Node& node) {
    if (!node.is<Opaque>()) require_runnable(graph_, node);
    const bool spatial = node.is<Convolution>() || node.is<Deconvolution>() || node.is<Pooling>() ||
                         node.is<Lrn>() || node.is<Pad>() || node.is<Resize>() || node.is<Crop>();
    int rank = spatial ? 4 : 2;
    for (const ValueId value : node.inputs)
      rank = node.is<Dense>() ? 2 : std::max(rank, ranks_[value]);
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId value : node.inputs) inputs.push_back(at_rank(value, rank));
    const Node* scale = scale_after(graph_, node);
    const ValueId output = (scale != nullptr ? *scale : node).output();
    ranks_[output] = node.is<Flatten>() ? 2 : rank;
    NodeProto base = make_node("", {}, names_[output]);
    base.set_name(node.name);
    if (scale == nullptr) return spell(graph_, node, inputs, rank, std::move(base), assembly_);
    absorbed_.insert(scale);
    spell_batch_norm(node, scale, inputs[0], std::move(base), assembly_);
  }

  std::string at_rank(ValueId value, int rank) {
    const std::string& name = names_[value];
    if (ranks_[value] == rank) return name;
    if (rank == 2) return assembly_.add_step("Flatten", {name}, name);
    return assembly_.add_step("Unsqueeze", {name, assembly_.integers(name + ".axes", {2, 3})},
                              name);
  }

  void declare(ValueId value, schema::ValueInfoProto& info) const {
    info.set_name(names_[value]);
    auto& type = *info.mutable_type()->mutable_tensor_type();
    type.set_elem_type(TensorProto::FLOAT);
    type.mutable_shape()->add_dim()->set_dim_param("batch");
    const Shape& shape = graph_.shape(value);
    for (int axis = 0; axis + 1 < ranks_[value]; ++axis)
      type.mutable_shape()->add_dim()->set_dim_value(std::array{shape.c, shape.h, shape.w}[axis]);
  }

  const Graph& graph_;
  std::vector<std::string> names_;
  std::vector<int> ranks_;
  Assembly assembly_;
  std::set<const Node*> absorbed_;
};

}  // namespace

std::string rewritten_model(const Graph& graph) { return bytes_of(Rewriter(graph).run()); }

std::string exported_model(const Graph& graph) { return bytes_of(Exporter(graph).run()); }

}  // namespace prune::onnx
