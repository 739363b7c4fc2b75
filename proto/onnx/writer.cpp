// The graph says which nodes there are, and what each reads. A node's source only supplies its
// spelling, which may suit more input sizes than ours would, and only while it is still true.
#include "proto/onnx/writer.h"

#include <algorithm>

#include "proto/onnx/operands.h"
#include "proto/onnx/spelling.h"
#include "proto/source.h"
#include "runtime/error.h"
#include "runtime/graph/resampling.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

std::string bytes_of(const schema::ModelProto& model) {
  if (model.ByteSizeLong() > std::numeric_limits<int>::max())
    refuse("the model is over ONNX's limit of 2 GiB");
  return model.SerializePartialAsString();
}

/// The rank of the input that our spelling of a node needs, or 0 if it takes either.
int needed_rank(const Node& node) {
  if (node.is<Dense>()) return 2;
  const bool spatial = node.is<Convolution>() || node.is<Deconvolution>() || node.is<Pooling>() ||
                       node.is<Lrn>() || node.is<Pad>() || node.is<Resize>() || node.is<Crop>();
  return spatial ? 4 : 0;
}

/// A value under one of its names. A rank of 0 is unknown.
struct Named {
  std::string name{};
  int rank = 0;
};

class Writer {
 public:
  /// `operands` are those of `source`. With none, no node's source is used either.
  Writer(const Graph& graph, schema::ModelProto source, std::map<std::string, Operand> operands)
      : graph_(graph),
        operands_(std::move(operands)),
        declared_outputs_(source.graph().output()),
        assembly_(std::move(source), names_in(operands_)),
        named_(graph.values.size()),
        is_written_(graph.values.size()) {
    for (const ValueId input : graph.inputs) name(input);
    // In-place layers share a name, and the last of them keeps it.
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const ValueId value : node->outputs) name(value);
    }
  }

  schema::ModelProto run() {
    const std::vector<std::pair<std::string, ValueId>> moved = free_moved_outputs();
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (!absorbed_.contains(&graph_.nodes[index])) add(index);
    }
    for (const auto& [output, value] : moved)
      assembly_.add(make_node("Identity", {at_rank(value, rank_of(renamed_.at(output)))}, output));
    return std::move(assembly_).finish();
  }

  const Named& named(ValueId value) const { return named_[value]; }

 private:
  static std::set<std::string> names_in(const std::map<std::string, Operand>& operands) {
    std::set<std::string> names;
    for (const auto& entry : operands) names.insert(entry.first);
    return names;
  }

  bool stands_for(const std::string& source_name, ValueId value) const {
    return operands_.contains(source_name) && operands_.at(source_name).value == value;
  }

  int rank_of(const std::string& source_name) const {
    return static_cast<int>(operands_.at(source_name).dims.size());
  }

  void name(ValueId value) {
    const std::string& own = graph_.values[value].name;
    named_[value] = stands_for(own, value)
                        ? Named{own, rank_of(own)}
                        : Named{assembly_.fresh_name(own.empty() ? "value" : own), 4};
    is_written_[value] = true;
  }

  /// The declared outputs that another value now gives. The old value goes by a new name.
  std::vector<std::pair<std::string, ValueId>> free_moved_outputs() {
    std::vector<std::pair<std::string, ValueId>> moved;
    auto value = graph_.outputs.rbegin();
    for (const auto& declared : declared_outputs_) {
      const std::string& output = declared.name();
      if (!operands_.contains(output)) continue;
      if (value == graph_.outputs.rend()) throw std::logic_error("the graph has lost an output");
      if (const ValueId now = *value++; !stands_for(output, now)) {
        moved.emplace_back(output, now);
        const std::string& inner = renamed_[output] = assembly_.fresh_name(output);
        assembly_.rename(output, inner);
        const Operand& old = operands_[inner] = operands_.extract(output).mapped();
        if (named_[old.value].name == output) named_[old.value].name = inner;
      }
    }
    return moved;
  }

  NodeProto source_of(const Node& node) const {
    auto source = from_source<NodeProto>(operands_.empty() ? "" : node.source);
    remove_attribute(source, kRankAttribute);
    for (const auto& [from, to] : renamed_) {
      rename_input(source, from, to);
      std::replace(source.mutable_output()->begin(), source.mutable_output()->end(), from, to);
    }
    return source;
  }

  void add(size_t index) {
    const Node& node = graph_.nodes[index];
    NodeProto source = source_of(node);
    if (node.parameters.empty() && is_true(source, index)) {
      copy(node, std::move(source));
    } else {
      spell_anew(node, node.parameters.empty() ? NodeProto() : std::move(source));
    }
    // Something may yet ask for the shape of a value that was folded away.
    for (const ValueId value : node.folded_away) stand_in(graph_.values[value].name, node.output());
  }

  std::vector<std::string> operands_of(const NodeProto& source) const {
    std::vector<std::string> names = names_read_by(source);
    std::erase_if(names, [&](const std::string& name) { return !operands_.contains(name); });
    return names;
  }

  /// Whether the source still says what the node does, whatever it now reads.
  bool is_true(const NodeProto& source, size_t index) {
    const Node& node = graph_.nodes[index];
    if (source.output().empty() || operands_of(source).size() != node.inputs.size()) return false;
    if (node.is<Opaque>()) return true;
    // The nodes of a Split follow each other, and the first has the source of them all.
    const size_t parts = source.op_type() == "Split" ? source.output_size() : 1;
    for (size_t i = 0; i < parts; ++i) {
      const Node* part = index + i < graph_.nodes.size() ? &graph_.nodes[index + i] : nullptr;
      if (part == nullptr || part->op != part->source_op || part->inputs != node.inputs ||
          !stands_for(source.output(static_cast<int>(i)), part->output()))
        return false;
    }
    for (size_t i = 1; i < parts; ++i) absorbed_.insert(&graph_.nodes[index + i]);
    return true;
  }

  void copy(const Node& node, NodeProto source) {
    std::vector<std::string> was = operands_of(source);
    std::vector<ValueId> inputs = node.inputs;
    // A Gate reads its factors second, wherever the file had them.
    if (node.is<Gate>() && operands_.at(was[0]).shape.area() == 1) std::swap(inputs[0], inputs[1]);
    size_t next = 0;
    for (std::string& name : *source.mutable_input()) {
      if (operands_.contains(name)) name = in_place_of(name, inputs[next++]);
    }
    for (; next < was.size(); ++next)
      rename_input(source, was[next], in_place_of(was[next], inputs[next]));
    const bool own_shape = find_attribute(source, kOwnShapeAttribute) != nullptr &&
                           operands_.at(was[0]).shape == graph_.shape(node.input());
    remove_attribute(source, kOwnShapeAttribute);
    if (node.is<Flatten>() && source.op_type() == "Reshape" && !own_shape) {
      // Its shape may hold a width that has changed.
      source.clear_attribute();
      source.set_input(
          1, assembly_.integers(node.name + ".shape",
                                named_[node.output()].rank == 2 ? Dims{0, -1} : Dims{0, -1, 1, 1}));
    }
    if (node.is<Resize>() && node.as<Resize>()->size[0] > 0)
      source.set_input(3, sizes_at_any_width(node, source));
    assembly_.add(std::move(source));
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

  /// `base` has what the file said of a node with parameters, such as its automatic padding.
  void spell_anew(const Node& node, NodeProto base) {
    if (!node.is<Opaque>()) require_runnable(graph_, node);
    // The name that the file read may have another rank than the value's own.
    const bool as_read = !base.input().empty() && stands_for(base.input(0), node.input());
    if (!base.input().empty() && !as_read) stand_in(base.input(0), node.input());
    int rank = as_read ? rank_of(base.input(0)) : needed_rank(node);
    for (size_t i = 0; !as_read && needed_rank(node) == 0 && i < node.inputs.size(); ++i)
      rank = std::max(rank, named_[node.inputs[i]].rank == 2 && !is_map(node.output()) ? 2 : 4);
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId value : node.inputs)
      inputs.push_back(as_read ? base.input(0) : at_rank(value, rank));

    const int next = node.is<BatchNorm>() ? graph_.sole_consumer(node.output()) : -1;
    const Node* scale = next >= 0 && graph_.nodes[next].is<Scale>() ? &graph_.nodes[next] : nullptr;
    absorbed_.insert(scale);
    const ValueId output = (scale != nullptr ? *scale : node).output();
    // The file's other nodes expect its own name to keep its rank.
    const Named expected =
        std::exchange(named_[output], {named_[output].name, node.is<Flatten>() ? 2 : rank});
    const bool reshapes = stands_for(expected.name, output) && expected.rank != named_[output].rank;
    if (reshapes) named_[output].name = assembly_.fresh_name(expected.name);
    base.set_name(node.name);
    base.clear_output();
    base.add_output(named_[output].name);
    if (node.is<BatchNorm>()) {
      spell_batch_norm(node, scale, inputs[0], std::move(base), assembly_);
    } else {
      spell(graph_, node, inputs, rank, std::move(base), assembly_);
    }
    if (reshapes) assembly_.set_alias(expected.name, at_rank(output, expected.rank));
  }

  bool is_map(ValueId value) const { return graph_.shape(value).area() > 1; }

  /// What to read where the file read `source_name`, now that the node reads `value`.
  std::string in_place_of(const std::string& source_name, ValueId value) {
    if (stands_for(source_name, value)) return source_name;
    stand_in(source_name, value);
    return at_rank(value, rank_of(source_name));
  }

  /// Where the value of this name is gone, shape arithmetic reads `value` instead.
  void stand_in(const std::string& source_name, ValueId value) {
    const auto old = operands_.find(source_name);
    if (old == operands_.end() || is_written_[old->second.value]) return;
    is_written_[old->second.value] = true;
    const std::string& own = graph_.values[old->second.value].name;
    assembly_.set_alias(renamed_.contains(own) ? renamed_.at(own) : own, named_[value].name);
  }

  /// Ranks differ only by axes of 1: a vector's rows and columns, or a single channel.
  std::string at_rank(ValueId value, int rank) {
    const auto& [own, own_rank] = named_[value];
    if (own_rank == rank || own_rank == 0 || rank == 0) return own;
    if (rank == 2) return assembly_.add_step("Flatten", {own}, own);
    if (own_rank == 2 && rank == 4 && assembly_.opset() >= 13)
      return assembly_.add_step("Unsqueeze", {own, assembly_.integers(own + ".axes", {2, 3})}, own);
    const auto [c, h, w] = graph_.shape(value);
    Dims dims = rank == 3 && c == 1 && is_map(value) ? Dims{0, h, w} : Dims{0, c, h, w};
    dims.resize(rank, 1);
    return assembly_.add_step("Reshape", {own, assembly_.integers(own + ".shape", dims)}, own);
  }

  const Graph& graph_;
  std::map<std::string, Operand> operands_;
  google::protobuf::RepeatedPtrField<schema::ValueInfoProto> declared_outputs_;
  Assembly assembly_;
  std::vector<Named> named_;  ///< By value.
  std::vector<bool> is_written_;
  std::map<std::string, std::string> renamed_;
  std::set<const Node*> absorbed_;  ///< Those that are written with the node before them.
};

/// Corrects the fixed extents that surgery changed. `axes` are those of channels, rows and columns.
void redeclare(schema::ValueInfoProto& info, const Shape& was, const Shape& now,
               const std::array<int, 3>& axes) {
  const int rank = info.type().tensor_type().shape().dim_size();
  for (size_t i = 0; i < axes.size() && was.known() && now.known(); ++i) {
    if (extents_of(was)[i] == extents_of(now)[i] || axes[i] >= rank || axes[i] < 1) continue;
    auto& dim = *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(axes[i]);
    if (dim.has_dim_value()) dim.set_dim_value(extents_of(now)[i]);
  }
}

void declare(const Named& named, const Shape& shape, schema::ValueInfoProto& info) {
  info.set_name(named.name);
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (int axis = 0; axis + 1 < named.rank; ++axis)
    type.mutable_shape()->add_dim()->set_dim_value(extents_of(shape)[axis]);
}

}  // namespace

std::string rewritten_model(const Graph& graph) {
  auto model = from_source<schema::ModelProto>(*graph.source);
  const std::map<std::string, Operand> operands = take_operands(*model.mutable_graph());
  model = Writer(graph, std::move(model), operands).run();
  const Value& images = graph.values[graph.inputs.front()];
  auto& input = *model.mutable_graph()->mutable_input(0);
  // A channels-last input is known to the graph by the name of its transpose.
  redeclare(input, operands.at(images.name).shape, images.shape,
            input.name() == images.name ? std::array{1, 2, 3} : std::array{3, 1, 2});
  auto value = graph.outputs.rbegin();
  for (auto& output : *model.mutable_graph()->mutable_output()) {
    const auto was = operands.find(output.name());
    if (was == operands.end()) continue;
    redeclare(output, was->second.shape, graph.shape(*value++),
              was->second.dims.size() == 3 && was->second.shape.c == 1 ? std::array{0, 1, 2}
                                                                       : std::array{1, 2, 3});
  }
  // Before this version, every initializer had to be an input too.
  model.set_ir_version(std::max<int64_t>(model.ir_version(), 4));
  return bytes_of(model);
}

std::string exported_model(const Graph& graph) {
  schema::ModelProto model;
  model.set_ir_version(7);
  model.set_producer_name("prune");
  model.add_opset_import()->set_version(kOwnOpset);
  Writer writer(graph, std::move(model), {});
  model = writer.run();
  schema::GraphProto& body = *model.mutable_graph();
  body.set_name(graph.name.empty() ? "network" : graph.name);
  for (const ValueId value : graph.inputs)
    declare(writer.named(value), graph.shape(value), *body.add_input());
  for (auto value = graph.outputs.rbegin(); value != graph.outputs.rend(); ++value)
    declare(writer.named(*value), graph.shape(*value), *body.add_output());
  return bytes_of(model);
}

}  // namespace prune::onnx
