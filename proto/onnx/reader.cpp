// Nodes that compute on the images move into the graph. The rest of the model stays behind as the
// graph's source: constants, shape arithmetic, and nodes that only rename or convert a value.

#include "proto/onnx/reader.h"

#include <algorithm>
#include <set>

#include "proto/onnx/dependence.h"
#include "proto/onnx/operators.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

constexpr int kOldestOpset = 11;
constexpr int kMaxNodes = 10 * kMaxLayers;
/// Stands for a symbolic batch in shape arithmetic. No real dimension is this prime.
constexpr int64_t kAnyBatch = 1000003;

bool may_multiply(const NodeProto& node) {
  const auto names = [&](const char* part) {
    return node.op_type().find(part) != std::string::npos;
  };
  const auto has_subgraph = [](const schema::AttributeProto& attribute) {
    return attribute.has_g();
  };
  return !is_standard_domain(node.domain()) ||
         std::ranges::any_of(node.attribute(), has_subgraph) ||
         std::ranges::any_of(
             std::array{"Conv", "Gemm", "MatMul", "Einsum", "Attention", "LSTM", "GRU", "RNN"},
             names);
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const schema::ModelProto& model)
      : model_(model.graph()), opset_(opset_of(model)), constants_(model_) {}

  /// The first input is the images. Other inputs have unknown shapes.
  Shape declared_input() {
    for (const auto& input : model_.input()) {
      if (constants_.has(input.name())) continue;
      if (graph_.inputs.empty()) {
        for (const auto& dim : input.type().tensor_type().shape().dim())
          input_dims_.push_back(std::clamp<int64_t>(dim.dim_value(), 0, INT32_MAX));
      }
      graph_.inputs.push_back(graph_.add_value(input.name()));
      operands_[input.name()] = {graph_.inputs.back(), {}, {}};
    }
    if (input_dims_.size() != 2 && input_dims_.size() != 4)
      refuse("its first input should be NxCxHxW or NxC");
    if (input_dims_[0] == 0) input_dims_[0] = kAnyBatch;
    find_leading_transpose();
    Dims dims = input_dims_;
    dims.resize(4, 1);
    if (dims[2] == 0 || dims[3] == 0) open_sized_.insert(graph_.inputs[0]);
    if (element_count({dims.begin() + 1, dims.end()}) == 0) return {};
    return {static_cast<int>(dims[1]), static_cast<int>(dims[2]), static_cast<int>(dims[3])};
  }

  /// `taken` receives the indices of the nodes that moved.
  Graph build(const Shape& input, std::set<int>& taken) {
    if (input_dims_.size() == 2 && input.area() > 1)
      refuse("its input is a vector, not {}", to_string(input));
    Value& images = graph_.values[graph_.inputs[0]];
    images.shape = input;
    operands_[images.name] = {graph_.inputs[0], input, dims_of(input, input_dims_.size())};
    for (int index = 0; index < model_.node_size(); ++index) {
      const NodeProto& node = model_.node(index);
      naming(fmt::format("layer '{}'", name_of(node)), [&] {
        if (&node != transpose_ && add(node)) taken.insert(index);
      });
    }
    for (const auto& output : model_.output()) {
      hold_widths_in(output.name());
      if (operands_.contains(output.name())) {
        graph_.outputs.push_back(operands_.at(output.name()).value);
      } else if (!constants_.has(output.name())) {
        refuse("no layer writes its output '{}'", output.name());
      }
    }
    if (graph_.nodes.empty() || graph_.outputs.empty())
      refuse("it has no layers that compute anything");
    // ONNX models put their answer first.
    std::reverse(graph_.outputs.begin(), graph_.outputs.end());
    graph_.name = model_.name();
    return std::move(graph_);
  }

  /// Every name that stands for a value.
  const std::map<std::string, Operand>& operands() const { return operands_; }

 private:
  /// A model from TensorFlow takes NHWC, and transposes it at once.
  void find_leading_transpose() {
    std::string& name = graph_.values[graph_.inputs[0]].name;
    const auto reads = [&](const NodeProto& node) { return contains(node.input(), name); };
    const auto first = std::find_if(model_.node().begin(), model_.node().end(), reads);
    if (input_dims_.size() != 4 || std::count_if(first, model_.node().end(), reads) != 1 ||
        first->op_type() != "Transpose" || first->output_size() != 1 ||
        integers_of(*first, "perm") != Dims{0, 3, 1, 2})
      return;
    transpose_ = &*first;
    name = first->output(0);
    std::rotate(input_dims_.begin() + 1, input_dims_.begin() + 3, input_dims_.end());
  }

  Dims dims_of(const Shape& shape, size_t rank) const {
    return rank == 2 ? Dims{input_dims_[0], shape.c}
                     : Dims{input_dims_[0], shape.c, shape.h, shape.w};
  }

  static std::string name_of(const NodeProto& node) {
    return node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
  }

  std::string unique_name(const std::string& name) {
    const int uses = ++name_uses_[name];
    return uses == 1 ? name : unique_name(fmt::format("{}_{}", name, uses));
  }

  void fold(const NodeProto& node) {
    constants_.fold(node);
    dependence_.add(node);
  }

  void fold_shape(const NodeProto& node, const Operand& operand) {
    constants_.fold_shape(node, operand.dims);
    dependence_.add_shape(node, operand, input_dims_[0] == kAnyBatch,
                          open_sized_.contains(operand.value));
  }

  /// For a constant that will be written back as it is computed.
  void hold_widths_in(const std::string& name) {
    for (const ValueId value : dependence_.widths_in(name))
      graph_.values[value].width_is_read = true;
  }

  /// We run a node at a batch of our own, and write its parameters as plain numbers.
  void require_settled(const std::string& constant, const Translation& translation) const {
    require(!dependence_.depends_on(constant, Dependence::Extent::batch),
            "it computes with the size of the batch");
    const auto has_parameters = [](const Step& step) { return !step.parameters.empty(); };
    require(std::ranges::none_of(translation.steps, has_parameters) ||
                !dependence_.depends_on(constant, Dependence::Extent::size),
            "its weights depend on the size of the input");
  }

  /// A Reshape to [-1, N] flattens an image of the planned size, and cuts a larger one into rows.
  bool has_open_rows(const NodeProto& node, const Operand& operand) const {
    return node.op_type() == "Reshape" && open_sized_.contains(operand.value) &&
           constants_.list(node, "shape", 1).front() == -1;
  }

  void note_open_size(const Node& node) {
    const bool settles = node.is<Dense>() || (node.is<Pooling>() && node.as<Pooling>()->global);
    if (!settles && std::ranges::any_of(node.inputs,
                                        [&](ValueId value) { return open_sized_.contains(value); }))
      open_sized_.insert(node.output());
  }

  bool add(const NodeProto& node) {
    if (node.output().empty() || node.output(0).empty()) refuse("it has no output");
    for (const std::string& name : node.output()) {
      if (!name.empty() && (operands_.contains(name) || constants_.has(name)))
        refuse("another layer already writes its output '{}'", name);
    }
    for (const std::string& name : node.input()) {
      if (!name.empty() && !operands_.contains(name) && !constants_.has(name))
        refuse("no earlier layer writes its input '{}'", name);
    }
    std::vector<Operand> operands;
    for (const std::string& name : names_read_by(node)) {
      if (operands_.contains(name)) operands.push_back(operands_.at(name));
    }
    const bool known = std::all_of(operands.begin(), operands.end(),
                                   [](const Operand& x) { return x.shape.known(); });
    const bool takes_type =
        node.op_type() == "CastLike" && node.input_size() == 2 && constants_.has(node.input(0));
    if (operands.empty()) {
      fold(node);
      return false;
    }
    if (known && takes_type) {
      fold(cast_to_float(node));
      return false;
    }
    if (known && node.op_type() == "Shape") {
      fold_shape(node, operands[0]);
      return false;
    }
    if (std::ssize(graph_.nodes) + node.output_size() > kMaxLayers)
      refuse("it is over the limit of {} layers", kMaxLayers);
    try {
      require(known, "it follows a layer that cannot be run");
      require(!node.input().empty(), "it has subgraphs");
      return add_translated(node, translate(node, operands, constants_, opset_), operands);
    } catch (const NotUnderstood& cause) {
      add_opaque(node, cause.what(), operands);
      return true;
    }
  }

  static NodeProto cast_to_float(NodeProto node) {
    node.set_op_type("Cast");
    node.mutable_input()->RemoveLast();
    set_integer(node, "to", TensorProto::FLOAT);
    return node;
  }

  void add_opaque(const NodeProto& source, const std::string& reason,
                  const std::vector<Operand>& operands) {
    Node node{unique_name(name_of(source)),
              Opaque{source.op_type(), reason, may_multiply(source)},
              {},
              {},
              {},
              source.SerializePartialAsString()};
    for (const std::string& name : names_read_by(source)) hold_widths_in(name);
    for (const Operand& operand : operands) node.inputs.push_back(operand.value);
    for (const std::string& name : source.output()) {
      if (!name.empty())
        operands_[name] = {node.outputs.emplace_back(graph_.add_value(name)), {}, {}};
    }
    graph_.nodes.push_back(std::move(node));
  }

  bool add_translated(NodeProto source, const Translation& translation,
                      std::vector<Operand> operands) {
    const bool splits = source.op_type() == "Split";
    require(splits || std::none_of(source.output().begin() + 1, source.output().end(),
                                   [&](const std::string& name) { return is_read(name); }),
            "its second output is used");
    for (int i = 0; i < source.input_size(); ++i) {
      // The writer gives these two their batch and their widths anew.
      if (source.op_type() == "Reshape" || (source.op_type() == "Resize" && i == 3)) continue;
      require_settled(source.input(i), translation);
      hold_widths_in(source.input(i));
    }
    if (has_open_rows(source, operands[0])) {
      graph_.values[operands[0].value].width_is_read = true;
      hold_widths_in(source.input(1));
      set_integer(source, kOwnShapeAttribute, 1);
    }
    if (translation.swapped) std::swap(operands[0], operands[1]);
    Operand result = operands[0];
    for (size_t i = 0; i < translation.steps.size(); ++i) {
      const Step& step = translation.steps[i];
      const bool last = splits || i + 1 == translation.steps.size();
      const std::string name =
          source.output(splits ? static_cast<int>(i) : 0) + (last ? "" : "/normalised");
      Node node{unique_name(name_of(source)), step.op, {}, {graph_.add_value(name)}};
      for (const Operand& operand : operands) node.inputs.push_back(operand.value);
      for (const Tensor& tensor : step.parameters) {
        node.parameters.push_back({tensor});
        parameter_values_ += tensor.size();
      }
      if (4 * parameter_values_ > INT32_MAX) refuse("the weights are over the limit of 2 GiB");
      infer_node_shapes(graph_, node);
      if (node.is<BatchNorm>() && !all_finite(channel_affine(node).factor))
        refuse("its variance is negative");
      result = {node.output(), graph_.shape(node.output()), operands[0].dims};
      if (result.shape != operands[0].shape)
        result.dims = dims_of(result.shape, result.dims.size());
      if (!translation.dims.empty()) result.dims = translation.dims;
      // The first node of a Split has the source of them all.
      if (i == 0 || !splits) node.source = noted(source, node, result.dims, i > 0);
      node.source_op = node.op;
      note_open_size(node);
      graph_.nodes.push_back(std::move(node));
      if (last) operands_[name] = result;
      if (!last) operands = {result};
    }
    if (!translation.steps.empty()) return true;
    if (!translation.dims.empty()) result.dims = translation.dims;
    operands_[source.output(0)] = result;
    return false;
  }

  bool is_read(const std::string& name) const {
    return !name.empty() &&
           (std::any_of(
                model_.node().begin(), model_.node().end(),
                [&](const NodeProto& node) { return contains(names_read_by(node), name); }) ||
            std::any_of(model_.output().begin(), model_.output().end(),
                        [&](const auto& output) { return output.name() == name; }));
  }

  /// A node with parameters keeps only its operand among its inputs, and none if that has no name.
  std::string noted(NodeProto source, const Node& node, const Dims& dims,
                    bool is_later_step) const {
    if (!node.parameters.empty()) {
      const std::string operand = source.input(constants_.has(source.input(0)) ? 1 : 0);
      source.clear_input();
      if (!is_later_step) source.add_input(operand);
    }
    set_integer(source, kRankAttribute, std::ssize(dims));
    return source.SerializePartialAsString();
  }

  const schema::GraphProto& model_;
  int opset_;
  Constants constants_;
  Dependence dependence_{constants_};
  std::set<ValueId> open_sized_;  ///< The values that grow with an input whose size is symbolic.
  int64_t parameter_values_ = 0;
  Graph graph_;
  Dims input_dims_;
  const NodeProto* transpose_ = nullptr;
  std::map<std::string, Operand> operands_;
  std::map<std::string, int> name_uses_;
};

/// Removes the nodes that moved, and the constants that only became their parameters.
void keep_the_rest(schema::GraphProto& model, const std::set<int>& taken, const Graph& graph) {
  std::set<std::string> needed;
  const auto note = [&](const NodeProto& node) {
    for (const std::string& name : names_read_by(node)) needed.insert(name);
  };
  for (const auto& output : model.output()) needed.insert(output.name());
  for (const Node& node : graph.nodes) note(from_source<NodeProto>(node.source));
  google::protobuf::RepeatedPtrField<NodeProto> nodes;
  for (int index = model.node_size(); index-- > 0;) {
    NodeProto& node = *model.mutable_node(index);
    if (taken.contains(index) ||
        std::none_of(node.output().begin(), node.output().end(),
                     [&](const std::string& name) { return needed.contains(name); }))
      continue;
    note(node);
    nodes.Add()->Swap(&node);
  }
  std::reverse(nodes.begin(), nodes.end());
  model.mutable_node()->Swap(&nodes);
  std::set<std::string> stored;
  for (const TensorProto& tensor : model.initializer()) stored.insert(tensor.name());
  auto& inputs = *model.mutable_input();
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [&](const auto& input) { return stored.contains(input.name()); }),
               inputs.end());
  auto& tensors = *model.mutable_initializer();
  tensors.erase(
      std::remove_if(tensors.begin(), tensors.end(),
                     [&](const TensorProto& tensor) { return !needed.contains(tensor.name()); }),
      tensors.end());
}

}  // namespace

Graph read_model(const InputFile& file, const std::function<Shape(const Shape&)>& settle,
                 std::set<Path>* data_files) {
  const Path& path = file.path;
  schema::ModelProto model = read_model_file(file, data_files);
  if (opset_of(model) < kOldestOpset) {
    refuse("{}: its opset is {}; convert it to {} or later with onnx.version_converter",
           path.string(), opset_of(model), kOldestOpset);
  }
  if (model.graph().node_size() > kMaxNodes)
    refuse("{}: it is over the limit of {} nodes", path.string(), kMaxNodes);
  GraphBuilder builder(model);
  const Shape input = settle(naming(path.string(), [&] { return builder.declared_input(); }));
  std::set<int> taken;
  Graph graph = naming(path.string(), [&] { return builder.build(input, taken); });
  keep_the_rest(*model.mutable_graph(), taken, graph);
  note_operands(builder.operands(), *model.mutable_graph());
  graph.source = std::make_shared<std::string>(model.SerializePartialAsString());
  return graph;
}

}  // namespace prune::onnx
