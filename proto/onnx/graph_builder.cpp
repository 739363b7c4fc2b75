#include "proto/onnx/graph_builder.h"

#include <algorithm>

#include "proto/onnx/borrowing.h"
#include "proto/onnx/dependence.h"
#include "proto/onnx/qdq.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

/// Layers whose every parameter is the same stored tensor are one layer that is used again.
void mark_shared_layers(Graph& graph) {
  std::map<const float*, std::vector<Node*>> users;
  for (Node& node : graph.nodes) {
    if (node.has_filters()) users[node.weight().data()].push_back(&node);
  }
  for (const auto& [weight, nodes] : users) {
    const auto is_twin = [&first = *nodes[0]](const Node* node) {
      return node->op.index() == first.op.index() && node->bias() == first.bias() &&
             node->weight().dims() == first.weight().dims();
    };
    if (nodes.size() < 2 || !std::ranges::all_of(nodes, is_twin)) continue;
    for (Node* node : nodes) {
      for (size_t i = 0; i < node->parameters.size(); ++i)
        node->parameters[i].shared_as = nodes[0]->name + (i == 0 ? ".weight" : ".bias");
    }
  }
}

class GraphBuilder {
 public:
  GraphBuilder(schema::ModelProto& model, const ReadOptions& options)
      : model_(model), options_(options), constants_(model.graph(), opset_of(model)) {
    for (const NodeProto& node : model.graph().node()) {
      for (const std::string& name : names_read_by(node)) read_.insert(name);
      written_.insert(node.output().begin(), node.output().end());
    }
    for (const auto& output : model.graph().output()) read_.insert(output.name());
  }

  BuiltGraph build(const std::vector<DeclaredInput>& inputs, const Shape& shape) && {
    add_inputs(inputs, shape);
    std::set<int> taken;
    for (int index = 0; index < model_.graph().node_size(); ++index) {
      NodeProto& node = *model_.mutable_graph()->mutable_node(index);
      naming(fmt::format("layer '{}'", name_of(node)), [&] {
        if (add(node)) taken.insert(index);
      });
      if (!operands_.contains(node.output(0))) continue;
      for (const std::string& name : names_read_by(node))
        note_shapes_read(name, operands_.at(node.output(0)).value);
    }
    add_outputs();
    mark_shared_layers(graph_);
    for (const auto& output : model_.graph().output())
      note_shapes_read(output.name(), graph_.outputs.back());
    graph_.has_open_size = open_sized_.contains(graph_.inputs.front());
    graph_.name = model_.graph().name();
    graph_.opset = opset_of(model_);
    for (const auto& entry : model_.metadata_props()) graph_.metadata[entry.key()] = entry.value();
    return {std::move(graph_), std::move(operands_), std::move(taken)};
  }

 private:
  /// The inputs that take data come first. Any other, such as the size to scale boxes to, has an
  /// unknown shape.
  void add_inputs(const std::vector<DeclaredInput>& inputs, const Shape& first_shape) {
    const DeclaredInput& first = inputs[0];
    batch_ = first.dims[0] == 0 ? kAnyBatch : first.dims[0];
    graph_.fed = 0;
    for (const DeclaredInput& input : inputs) {
      const ValueId value = graph_.add_value(input.name);
      const Shape shape = &input == &first ? first_shape : shape_beside(input, first, first_shape);
      if (!shape.known()) {
        operands_[input.name] = {graph_.inputs.emplace_back(value)};
        continue;
      }
      graph_.inputs.insert(graph_.inputs.begin() + graph_.fed++, value);
      graph_.values[value].shape = shape;
      operands_[input.name] = {value, shape, input.form(batch_, shape), input.type};
      if (input.dims.size() > 2 && !input.shape().known()) open_sized_.insert(value);
    }
  }

  Shape shape_beside(DeclaredInput input, const DeclaredInput& first,
                     const Shape& first_shape) const {
    if (!options_.feeds_all_inputs || !before_products_.contains(input.name) ||
        !is_floating(input.type) || input.dims.empty() || input.dims.size() > 5 ||
        input.dims[0] != first.dims[0])
      return {};
    if (input.dims.size() == 4 && input.dims[2] == 0 && input.dims[3] == 0)
      input.dims = {input.dims[0], input.dims[1], first_shape.h, first_shape.w};
    const auto [c, h, w] = input.shape();
    return element_count({c, h, w}) <= kMaxTensorElements ? input.shape() : Shape();
  }

  void add_outputs() {
    for (const auto& output : model_.graph().output()) {
      hold_widths_in(output.name());
      if (operands_.contains(output.name())) {
        const Operand& operand = operands_.at(output.name());
        // ONNX models put their answer first.
        graph_.outputs.insert(graph_.outputs.begin(), operand.value);
        Value& value = graph_.values[operand.value];
        if (!value.output_name.empty()) continue;
        value.output_name = output.name();
        if (operand.shape.known()) value.form = operand.form;
      } else if (!constants_.has(output.name())) {
        refuse("no layer writes its output '{}'", output.name());
      }
    }
    if (graph_.nodes.empty() || graph_.outputs.empty())
      refuse("it has no layers that compute anything");
  }

  std::string unique_name(const std::string& name) {
    const int uses = ++name_uses_[name];
    return uses == 1 ? name : unique_name(fmt::format("{}_{}", name, uses));
  }

  std::string unused_value_name(std::string name) {
    while (read_.contains(name) || !written_.insert(name).second) name += "_";
    return name;
  }

  void fold(const NodeProto& node) {
    constants_.fold(node);
    dependence_.add(node);
  }

  void note_shapes_read(const std::string& name, ValueId reader) {
    std::ranges::copy(dependence_.shapes_in(name),
                      std::back_inserter(graph_.values[reader].shapes_read));
  }

  /// For a constant that will be written back as it is computed.
  void hold_widths_in(const std::string& name, ValueId except = -1) {
    for (const ValueId value : dependence_.widths_in(name)) {
      if (value != except) graph_.values[value].width_is_read = true;
    }
  }

  /// Returns whether the node moved into the graph.
  bool add(NodeProto& node) {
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
    const bool known =
        std::ranges::all_of(operands, [](const Operand& x) { return x.shape.known(); });
    if (known && fold_if_constant(node, operands)) return false;
    if (std::ssize(graph_.nodes) + node.output_size() > kMaxLayers)
      refuse("it is over the limit of {} layers", kMaxLayers);
    Opaque opaque{node.op_type(), "it follows a layer that cannot be run", may_multiply(node)};
    const bool has_subgraphs = std::ssize(names_read_by(node)) > node.input_size();
    if (known && has_subgraphs) opaque.reason = "it has subgraphs";
    if (known && !has_subgraphs) {
      try {
        return add_by(translate, node);
      } catch (const NotUnderstood& cause) {
        opaque.reason = cause.what();
      }
      if (add_borrowed(node, opaque)) return true;
    }
    if (!opaque.may_multiply) opaque.numbers = numbers_read_by(node);
    add_opaque(node, opaque, operands);
    return true;
  }

  Dims numbers_read_by(const NodeProto& node) const {
    Dims numbers = integers_of(node, "split", {});
    numbers.push_back(integer_of(node, "k", 0));
    for (const std::string& name : node.input()) {
      if (!constants_.has(name)) continue;
      try {
        const Constant constant = constants_.at(name);
        std::ranges::copy(constant.dims, std::back_inserter(numbers));
        if (!is_floating(constant.type) && constant.values.size() <= kMaxRank)
          std::ranges::copy(constant.integers(), std::back_inserter(numbers));
      } catch (const NotUnderstood&) {
        continue;  // The file works it out.
      }
    }
    return numbers;
  }

  bool fold_if_constant(const NodeProto& node, const std::vector<Operand>& operands) {
    if (operands.empty()) {
      fold(node);
    } else if (node.op_type() == "CastLike" && node.input_size() == 2 &&
               constants_.has(node.input(0))) {
      NodeProto cast = make_node("Cast", {node.input(0)}, node.output(0));
      set_integer(cast, "to", operands[0].type);
      fold(cast);
    } else if (node.op_type() == "Shape") {
      constants_.fold_shape(node, operands[0].dims());
      dependence_.add_shape(node, operands[0], batch_ == kAnyBatch,
                            open_sized_.contains(operands[0].value));
    } else {
      return false;
    }
    return true;
  }

  /// What follows the last product is better left out: its inputs say more of an error than it
  /// does.
  bool add_borrowed(NodeProto& node, const Opaque& opaque) {
    const auto matters = [&](const std::string& name) { return before_products_.contains(name); };
    if (!options_.lender || std::ranges::none_of(node.output(), matters)) return false;
    try {
      return add_by([&](Translation& t) { borrow(t, opaque, model_, options_.lender); }, node);
    } catch (const NotUnderstood&) {
      return false;
    }
  }

  void add_opaque(const NodeProto& source, const Opaque& op, const std::vector<Operand>& operands) {
    if (source.op_type() == "QuantizeLinear" || find_attribute(source, kScalesAttribute) != nullptr)
      refuse("it is quantised, and cannot be run: {}", op.reason);
    Node node{unique_name(name_of(source)), op, {}, {}, {}, source.SerializePartialAsString()};
    for (const std::string& name : names_read_by(source)) hold_widths_in(name);
    for (const Operand& operand : operands) {
      node.inputs.push_back(operand.value);
      if (operand.shape.known()) graph_.values[operand.value].form = operand.form;
    }
    for (const std::string& name : source.output()) {
      if (!name.empty()) operands_[name] = {node.outputs.emplace_back(graph_.add_value(name))};
    }
    graph_.nodes.push_back(std::move(node));
  }

  bool add_by(const std::function<void(Translation&)>& translator, NodeProto& node) {
    Translation t(node, operands_, constants_, opset_of(model_), batch_,
                  static_cast<ValueId>(graph_.values.size()));
    translator(t);
    for (int i = 0; i < node.output_size(); ++i) {
      if (i < std::ssize(t.results)) {
        require(t.results[i].rank() <= kMaxRank, "it has too many axes");
      } else {
        require(node.output(i).empty() || !read_.contains(node.output(i)),
                "its second output is used");
      }
    }
    const bool computes =
        std::ranges::any_of(t.steps, [](const Step& step) { return step.prepares < 0; });
    NodeProto source = node;
    settle_constants(source, t, computes);
    for (const Step& step : t.steps) add_step(source, step, t);
    if (computes) return true;
    operands_[node.output(0)] = t.results[0];
    node = std::move(source);
    return false;
  }

  /// We run a node at a batch of our own, and write its parameters as plain numbers. Any other
  /// constant is written back as it is computed, unless the writer works it out anew.
  void settle_constants(NodeProto& source, const Translation& t, bool computes) {
    const std::string& type = source.op_type();
    const bool has_parameters =
        std::ranges::any_of(t.steps, [](const Step& step) { return !step.parameters.empty(); });
    const ValueId own = t.is_value(0) ? operands_.at(source.input(0)).value : -1;
    const bool lists_shape = type == "Reshape" || type == "Expand";
    for (int i = 0; i < source.input_size() && !lists_shape; ++i) {
      const std::string& name = source.input(i);
      if (type == "Resize" && i == 3) continue;
      require(!dependence_.depends_on(name, Dependence::Extent::batch),
              "it computes with the size of the batch");
      require(!has_parameters || !dependence_.depends_on(name, Dependence::Extent::size),
              "its weights depend on the size of the input");
      hold_widths_in(name, type == "Slice" || type == "Split" ? own : -1);
    }
    if (lists_shape && !computes) note_shape_recipe(source, t.results[0]);
    // A Reshape to [-1, N] flattens an image of the planned size, and cuts a larger one into rows.
    if (type == "Reshape" && computes && open_sized_.contains(own) &&
        constants_.list(source, "shape", 1).front() == -1) {
      graph_.values[own].width_is_read = true;
      hold_widths_in(source.input(1));
      set_integer(source, kOwnShapeAttribute, 1);
    }
  }

  void note_shape_recipe(NodeProto& source, const Operand& result) {
    const Operand& input = operands_.at(source.input(0));
    const bool expands = source.op_type() == "Expand";
    Dims recipe = constants_.list(source, "shape", 1);
    for (size_t i = 0; i < recipe.size(); ++i) {
      const size_t axis = i + result.rank() - recipe.size();
      if (dependence_.is_open(source.input(1), i)) {
        recipe[i] = kAsComputed;
        if (!result.form.moves(axis, kChannels)) continue;
        graph_.values[input.value].width_is_read = true;
        hold_widths_in(source.input(1));
      } else if (expands ? recipe[i] != 1
                         : recipe[i] > 0 ||
                               (recipe[i] == 0 && input.form.axes[i] != result.form.axes[i])) {
        recipe[i] = kAsNewExtent;
      }
    }
    set_integers(source, kShapeRecipeAttribute, recipe);
  }

  void add_step(NodeProto& source, const Step& step, const Translation& t) {
    const bool is_unwritten = step.prepares >= 0;
    const char* suffix = std::holds_alternative<Literal>(step.op) ? "/constant"
                         : is_unwritten                           ? "/rearranged"
                                                                  : "/normalised";
    const std::string name =
        step.gives >= 0 ? source.output(step.gives) : unused_value_name(source.output(0) + suffix);
    Node node{unique_name(name_of(source) + (is_unwritten ? suffix : "")),
              step.op,
              step.inputs,
              {graph_.add_value(name)}};
    for (const Tensor& tensor : step.parameters) node.parameters.push_back({tensor});
    take_scales(source, node);
    count_weights(node);
    infer_node_shapes(graph_, node);
    if (node.is<BatchNorm>() && !all_finite(channel_affine(node).factor))
      refuse("its variance is negative");
    if (is_unwritten) {
      NodeProto identity = make_node("Identity", {source.input(step.prepares)}, name);
      set_integer(identity, kUnwrittenAttribute, 1);
      node.source = identity.SerializePartialAsString();
      if (!node.is<Literal>()) source.set_input(step.prepares, name);
    } else if (step.gives <= 0) {
      // Where each output has a node, as in a Split, the first has the source of them all.
      const bool is_later = &step != &*std::ranges::find(t.steps, -1, &Step::prepares);
      node.source = noted(source, node, step.result.rank(), is_later);
    }
    node.source_op = node.op;
    const bool settles = node.is<Dense>() || (node.is<Pooling>() && node.as<Pooling>()->global);
    if (!settles && std::ranges::any_of(node.inputs,
                                        [&](ValueId value) { return open_sized_.contains(value); }))
      open_sized_.insert(node.output());
    if (is_unwritten || step.gives >= 0) operands_[name] = step.result;
    graph_.nodes.push_back(std::move(node));
  }

  void count_weights(const Node& node) {
    for (const Parameter& parameter : node.parameters) weight_bytes_ += 4 * parameter.tensor.size();
    if (node.is<Literal>()) weight_bytes_ += 4 * node.as<Literal>()->values.size();
    if (weight_bytes_ > kMaxWeightBytes)
      refuse("the weights are over the limit of {} GiB", kMaxWeightBytes >> 30);
  }

  /// A node with parameters keeps only its operand among its inputs, and none if that has no name.
  std::string noted(NodeProto source, const Node& node, size_t rank, bool is_later_step) const {
    if (!node.parameters.empty()) {
      const std::string operand = source.input(constants_.has(source.input(0)) ? 1 : 0);
      source.clear_input();
      if (!is_later_step) source.add_input(operand);
    }
    set_integer(source, kRankAttribute, static_cast<int64_t>(rank));
    return source.SerializePartialAsString();
  }

  schema::ModelProto& model_;
  const ReadOptions& options_;
  Constants constants_;
  Dependence dependence_{constants_};
  std::set<std::string> before_products_ = names_before_products(model_.graph());
  std::set<std::string> read_;
  std::set<std::string> written_;
  std::set<ValueId> open_sized_;  ///< The values that grow with an input whose size is symbolic.
  int64_t batch_ = 1;
  uint64_t weight_bytes_ = 0;
  Graph graph_;
  std::map<std::string, Operand> operands_;
  std::map<std::string, int> name_uses_;
};

}  // namespace

BuiltGraph build_graph(schema::ModelProto& model, const std::vector<DeclaredInput>& inputs,
                       const Shape& shape, const ReadOptions& options) {
  return GraphBuilder(model, options).build(inputs, shape);
}

}  // namespace prune::onnx
