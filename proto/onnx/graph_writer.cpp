// The graph says which nodes there are, and what each reads. A node's source only supplies its
// spelling, which may suit more input sizes than ours would, and only while it is still true.
#include "proto/onnx/graph_writer.h"

#include <algorithm>

#include "proto/onnx/opsets.h"
#include "proto/onnx/spelling.h"
#include "proto/onnx/translation.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

/// Whether our spelling of it can take a matrix where its input and output have one pixel.
bool takes_vectors(const Node& node) {
  return node.is<Activation>() || node.is<BatchNorm>() || node.is<Dropout>() ||
         node.is<Eltwise>() || node.is<Gate>() || node.is<PRelu>() || node.is<Scale>() ||
         node.is<Slice>() || node.is<Flatten>() || node.is<Function>() || node.is_class_softmax() ||
         (node.is<Concat>() && node.as<Concat>()->axis == kChannels);
}

std::set<std::string> names_in(const std::map<std::string, Operand>& operands) {
  std::set<std::string> names;
  for (const auto& entry : operands) names.insert(entry.first);
  return names;
}

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, schema::ModelProto source,
              std::map<std::string, Operand> operands)
      : graph_(graph),
        operands_(std::move(operands)),
        declared_outputs_(source.graph().output()),
        assembly_(std::move(source), names_in(operands_)),
        named_(graph.values.size()),
        is_written_(graph.values.size()),
        is_literal_(graph.values.size()) {
    for (const auto& [name, operand] : operands_) {
      if (operand.value == graph.inputs.front()) images_ = operand.form.images();
      if (operand.shape != graph.shape(operand.value)) has_changed_ = true;
    }
    for (const ValueId input : graph.inputs) name(input);
    // In-place layers share a name, and the last of them keeps it.
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const ValueId value : node->outputs) name(value);
      is_literal_[node->output()] =
          node->is<Literal>() && !operands_.empty() && is_still_given(*node);
    }
  }

  WrittenGraph run() && {
    const std::vector<std::pair<std::string, ValueId>> moved = free_moved_outputs();
    for (const auto& [name, operand] : operands_) names_of_[operand.value].push_back(name);
    for (const ValueId input : graph_.inputs) settle_names(input, input);
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (!absorbed_.contains(&graph_.nodes[index])) add(index);
    }
    for (const auto& [output, value] : moved)
      assembly_.add(make_node("Identity", {like(renamed_.at(output), value)}, output));
    return {std::move(assembly_).finish(), std::move(named_)};
  }

 private:
  bool stands_for(const std::string& source_name, ValueId value) const {
    return operands_.contains(source_name) && operands_.at(source_name).value == value;
  }

  /// Whether the file's own constant serves for a Literal: it is unchanged, or is worked out from
  /// the size of the input.
  bool is_still_given(const Node& literal) {
    if (!literal.source_op || literal.op == literal.source_op) return literal.source_op.has_value();
    const NodeProto* helper = assembly_.helper_of(source_of(literal).input(0));
    return assembly_.has_open_size() && helper != nullptr && helper->op_type() != "Constant";
  }

  /// The form in which a name of the file would hold `value`.
  std::optional<Form> form_of(const std::string& source_name, ValueId value) const {
    return adapted(operands_.at(source_name), graph_.values[value]);
  }

  Form channels_first(ValueId value, size_t rank = 4) const {
    return Form::channels_first(images_, graph_.shape(value), rank);
  }

  void name(ValueId value) {
    const std::string& own = graph_.values[value].name;
    const std::optional<Form> form = stands_for(own, value) ? form_of(own, value) : std::nullopt;
    named_[value] =
        form ? Named{own, *form, operands_.at(own).type}
             : Named{assembly_.fresh_name(own.empty() ? "value" : own), channels_first(value)};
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

  /// Makes each name that the file has for `old` hold `now`, which has just been written. The
  /// file's own reshapes serve as long as every one of them still can.
  void settle_names(ValueId old, ValueId now) {
    const std::vector<std::string>& names = names_of_[old];
    const bool all_fit = std::ranges::all_of(
        names, [&](const auto& name) { return form_of(name, now).has_value(); });
    const std::string& first = graph_.values[old].name;
    const std::string& own = renamed_.contains(first) ? renamed_.at(first) : first;
    for (const std::string& name : names) {
      const std::optional<Form> form = form_of(name, now);
      if (name == named_[now].name) continue;
      if (!form) {
        assembly_.forbid(name);
      } else if (!all_fit || name == own) {
        assembly_.set_alias(name,
                            converted(named_[now], *form, operands_.at(name).type, assembly_));
      } else if (has_changed_) {
        correct_shape(name, form->dims(), assembly_);
      }
    }
  }

  NodeProto source_of(const Node& node) const {
    auto source = from_source<NodeProto>(operands_.empty() ? "" : node.source);
    for (const auto& [from, to] : renamed_) {
      rename_input(source, from, to);
      std::replace(source.mutable_output()->begin(), source.mutable_output()->end(), from, to);
    }
    return source;
  }

  void add(size_t index) {
    const Node& node = graph_.nodes[index];
    // What reads it names the file's own constant.
    if (is_literal_[node.output()]) return;
    NodeProto source = source_of(node);
    if (const size_t parts = node.parameters.empty() ? true_parts(source, index) : 0; parts > 0) {
      copy(node, std::move(source));
      for (const Node& part : std::span(graph_.nodes).subspan(index, parts)) {
        absorbed_.insert(&part);
        for (const ValueId value : part.outputs) settle_names(value, value);
      }
    } else {
      spell_anew(node, node.parameters.empty() ? NodeProto() : std::move(source));
    }
    // Something may yet ask for the shape of a value that was folded away.
    for (const ValueId value : node.folded_away) stand_in(value, node.output());
  }

  std::vector<std::string> operands_of(const NodeProto& source) const {
    std::vector<std::string> names = names_read_by(source);
    std::erase_if(names, [&](const std::string& name) { return !operands_.contains(name); });
    return names;
  }

  /// In the order of the node's source.
  std::vector<ValueId> values_read_by(const Node& node, const std::vector<std::string>& was) const {
    std::vector<ValueId> values = node.inputs;
    std::erase_if(values, [&](ValueId value) { return is_literal_[value]; });
    // A Gate reads its factors second, wherever the file had them.
    if (node.is<Gate>() && was.size() == 2 && operands_.at(was[0]).shape.area() == 1)
      std::swap(values[0], values[1]);
    return values;
  }

  /// Each extent of a name that differs now: what it was, and what it is.
  std::vector<std::pair<int64_t, int64_t>> changes_in(const std::string& name,
                                                      ValueId value) const {
    const Dims was = operands_.at(name).dims();
    const Dims now = form_of(name, value)->dims();
    std::vector<std::pair<int64_t, int64_t>> changes;
    for (size_t axis = 0; axis < was.size(); ++axis) {
      if (was[axis] != now[axis]) changes.emplace_back(was[axis], now[axis]);
    }
    return changes;
  }

  /// Whether the positions and sizes that the source lists still suit the channels that remain.
  bool lists_suit(const NodeProto& source, const Node& part, const std::string& output) const {
    const bool lists_sizes = part.is<Resize>() && part.as<Resize>()->size[0] > 0;
    if (!part.is<Slice>() && !part.is<Pick>() && !lists_sizes) return true;
    const auto changes = changes_in(source.input(0), part.input());
    if (lists_sizes) return changes.empty() || sizes_are_nchw(source, part);
    if (part.is<Pick>() && part.as<Pick>()->axis == kChannels)
      return changes.empty() && changes_in(output, part.output()).empty();
    return changes == changes_in(output, part.output());
  }

  bool sizes_are_nchw(const NodeProto& source, const Node& node) const {
    return find_attribute(source, "axes") == nullptr &&
           form_of(source.input(0), node.input()) == channels_first(node.input());
  }

  /// How many nodes from this one on the source still describes, whatever they now read: one for
  /// each output of a Split, one of most others, or else none.
  size_t true_parts(const NodeProto& source, size_t index) const {
    const Node& node = graph_.nodes[index];
    const std::vector<std::string> was = operands_of(source);
    const std::vector<ValueId> inputs = values_read_by(node, was);
    if (source.output().empty() || was.size() != inputs.size() || node.is<Literal>() ||
        node.is<Quantise>() ||
        (assembly_.opset() > graph_.opset && changes_meaning(source, graph_.opset)))
      return 0;
    if (node.is<Opaque>()) return 1;
    for (size_t i = 0; i < was.size(); ++i) {
      if (!form_of(was[i], inputs[i])) return 0;
    }
    const size_t parts =
        source.op_type() == "Split" || node.is<Borrowed>() ? source.output_size() : 1;
    if (index + parts > graph_.nodes.size()) return 0;
    for (size_t i = 0; i < parts; ++i) {
      const Node& part = graph_.nodes[index + i];
      const std::string& output = source.output(static_cast<int>(i));
      if (part.op != part.source_op || part.inputs != node.inputs ||
          !stands_for(output, part.output()) || named_[part.output()].name != output ||
          !lists_suit(source, part, output))
        return 0;
    }
    return parts;
  }

  void copy(const Node& node, NodeProto source) {
    const std::vector<std::string> was = operands_of(source);
    const std::vector<ValueId> inputs = values_read_by(node, was);
    const bool has_any_width =
        node.is<Resize>() && node.as<Resize>()->size[0] > 0 && sizes_are_nchw(source, node);
    size_t next = 0;
    for (std::string& name : *source.mutable_input()) {
      if (operands_.contains(name)) name = in_place_of(name, inputs[next++]);
    }
    for (; next < was.size(); ++next)
      rename_input(source, was[next], in_place_of(was[next], inputs[next]));
    const bool own_shape = find_attribute(source, kOwnShapeAttribute) != nullptr &&
                           operands_.at(was[0]).shape == graph_.shape(node.input());
    if (node.is<Flatten>() && source.op_type() == "Reshape" && !own_shape) {
      // Its shape may hold a width that has changed.
      source.clear_attribute();
      const bool is_matrix = named_[node.output()].form.rank() == 2;
      source.set_input(
          1, assembly_.integers(node.name + ".shape", is_matrix ? Dims{0, -1} : Dims{0, -1, 1, 1}));
    }
    if (has_any_width) source.set_input(3, sizes_at_any_width(node, source));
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

  /// Where the size is open, only the file's own nodes can make a map of a list of tokens. So this
  /// is the value as a map, if the file has it as one.
  Named with_open_sides(ValueId value) {
    const auto is_map = [](const Form& form) {
      return form.axis_along(kRows) != form.axis_along(kColumns);
    };
    if (!assembly_.has_open_size() || is_map(named_[value].form)) return named_[value];
    for (const std::string& name : names_of_[value]) {
      const std::optional<Form> form = form_of(name, value);
      if (form && is_map(*form) && form->axis_along(kRepeats) < 0)
        return {name, *form, operands_.at(name).type};
    }
    return named_[value];
  }

  /// The inputs as our spelling takes them, where the file does not say how it read them.
  std::vector<Named> usual_inputs(const Node& node) {
    for (const ValueId value : node.inputs) {
      if (!is_literal_[value]) continue;
      is_literal_[value] = false;
      spell_anew(graph_.nodes[graph_.producer(value)], {});
    }
    const Named& first = named_[node.input()];
    const int type = is_floating(first.type) ? first.type : TensorProto::FLOAT;
    if (node.is<Quantise>()) return {with_open_sides(node.input())};
    if (node.is<Rearrange>() ||
        (node.is<Scale>() && first.form.axis_that_is(kChannels, graph_.shape(node.input())) >= 0))
      return {first};
    if (const auto* slice = node.as<Slice>()) {
      const auto is_apart = [&](int axis) {
        return slice->axes[axis] == Slice::Range{} ||
               first.form.axis_that_is(axis, graph_.shape(node.input())) >= 0;
      };
      if (is_apart(kChannels) && is_apart(kRows) && is_apart(kColumns)) return {first};
    }
    const auto is_vector = [&](ValueId value) {
      return named_[value].form.rank() == 2 && graph_.shape(value).area() == 1;
    };
    const bool as_vectors = takes_vectors(node) && graph_.shape(node.output()).area() == 1 &&
                            std::ranges::all_of(node.inputs, is_vector);
    std::vector<Named> inputs;
    for (const ValueId value : node.inputs) {
      Form form = channels_first(value, as_vectors ? 2 : 4);
      if (node.is<Dense>()) form = *form.reshaped({images_, graph_.shape(value).size()});
      inputs.push_back({converted(named_[value], form, type, assembly_), form, type});
    }
    return inputs;
  }

  /// `base` has what the file said of a node with parameters, such as its automatic padding.
  void spell_anew(const Node& node, NodeProto base) {
    if (!node.is<Opaque>()) require_runnable(graph_, node);
    const std::string read = base.input().empty() ? "" : base.input(0);
    const std::optional<Form> form =
        operands_.contains(read) ? form_of(read, node.input()) : std::nullopt;
    const std::vector<Named> inputs =
        form ? std::vector<Named>{{in_place_of(read, node.input()), *form, operands_.at(read).type}}
             : usual_inputs(node);
    if (!form) base.Clear();

    const int next = node.is<BatchNorm>() ? graph_.sole_consumer(node.output()) : -1;
    const Node* scale = next >= 0 && graph_.nodes[next].is<Scale>() ? &graph_.nodes[next] : nullptr;
    absorbed_.insert(scale);
    const ValueId output = (scale != nullptr ? *scale : node).output();
    Named& named = named_[output];
    Named given{assembly_.fresh_name(named.name), {}, inputs[0].type};
    base.set_name(node.name);
    base.clear_output();
    base.add_output(given.name);
    given.form = spell(graph_, node, scale, inputs, std::move(base), assembly_);
    // The file's other nodes expect its own name to keep its form.
    if (!stands_for(named.name, output) || (named.form == given.form && named.type == given.type)) {
      assembly_.last().set_output(0, given.name = named.name);
      if (graph_.is_output(output)) remove_attribute(assembly_.last(), kUnwrittenAttribute);
    }
    named = given;
    settle_names(output, output);
  }

  /// What to read where the file read `source_name`, now that the node reads `value`.
  std::string in_place_of(const std::string& source_name, ValueId value) {
    const ValueId old = operands_.at(source_name).value;
    stand_in(old, value);
    const bool serves = old == value || (source_name != graph_.values[old].name &&
                                         stand_ins_.contains({old, value}));
    return serves ? source_name : like(source_name, value);
  }

  std::string like(const std::string& source_name, ValueId value) {
    const Operand& operand = operands_.at(source_name);
    if (!operand.shape.known() || !graph_.shape(value).known()) return named_[value].name;
    return converted(named_[value], form_of(source_name, value).value_or(channels_first(value)),
                     operand.type, assembly_);
  }

  /// Where a value is gone, its names stand for another.
  void stand_in(ValueId old, ValueId value) {
    if (is_written_[old]) return;
    is_written_[old] = true;
    stand_ins_.insert({old, value});
    settle_names(old, value);
  }

  const Graph& graph_;
  std::map<std::string, Operand> operands_;
  google::protobuf::RepeatedPtrField<schema::ValueInfoProto> declared_outputs_;
  Assembly assembly_;
  int64_t images_ = kAnyBatch;
  bool has_changed_ = false;  ///< Whether any value has another shape than in the file.
  // By value.
  std::vector<Named> named_;
  std::vector<bool> is_written_;
  std::vector<bool> is_literal_;
  std::map<ValueId, std::vector<std::string>> names_of_;
  std::set<std::pair<ValueId, ValueId>> stand_ins_;
  std::map<std::string, std::string> renamed_;
  std::set<const Node*> absorbed_;  ///< Those that are written with the node before them.
};

}  // namespace

WrittenGraph write_graph(const Graph& graph, schema::ModelProto source,
                         std::map<std::string, Operand> operands) {
  return GraphWriter(graph, std::move(source), std::move(operands)).run();
}

}  // namespace prune::onnx
