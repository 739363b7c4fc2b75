#include "proto/onnx/assembly.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/error.h"
#include "runtime/half.h"

namespace prune::onnx {

Assembly::Assembly(schema::ModelProto source, std::set<std::string> reserved)
    : model_(std::move(source)), taken_(std::move(reserved)) {
  schema::GraphProto& graph = *model_.mutable_graph();
  for (const auto& input : graph.input()) {
    taken_.insert(input.name());
    const auto& dims = input.type().tensor_type().shape().dim();
    for (int axis = 1; axis < dims.size(); ++axis) has_open_size_ |= dims[axis].dim_value() < 1;
  }
  for (NodeProto& node : *graph.mutable_node()) {
    for (const std::string& output : node.output())
      helper_of_[*taken_.insert(output).first] = helpers_.size();
    helpers_.push_back(std::move(node));
  }
  for (TensorProto& tensor : *graph.mutable_initializer())
    constants_[*taken_.insert(tensor.name()).first].Swap(&tensor);
  graph.clear_node();
  graph.clear_initializer();
}

std::string Assembly::fresh_name(std::string wanted) {
  while (!taken_.insert(wanted).second) wanted += "_";
  return wanted;
}

// With a stack of its own, since a chain of helpers may be as long as the model.
void Assembly::supply(const std::string& name) {
  std::vector<std::pair<std::string, const NodeProto*>> waiting{{name, nullptr}};
  while (!waiting.empty()) {
    const auto [wanted, ready] = waiting.back();
    waiting.pop_back();
    if (ready != nullptr) {
      append(*ready);
    } else if (forbidden_.contains(wanted)) {
      refuse(
          "the model reads the shape of '{}', which pruning has made uneven: hold the layer before "
          "it",
          wanted);
    } else if (auto constant = constants_.extract(wanted)) {
      model_.mutable_graph()->add_initializer()->Swap(&constant.mapped());
    } else if (!wanted.empty() && helper_of_.contains(wanted)) {
      const NodeProto& helper = helpers_[helper_of_.at(wanted)];
      for (const std::string& output : helper.output()) helper_of_.erase(output);
      waiting.emplace_back(wanted, &helper);
      for (const std::string& input : names_read_by(helper)) waiting.emplace_back(input, nullptr);
    }
  }
}

void Assembly::append(NodeProto node) {
  for (const char* note : {kRankAttribute, kOwnShapeAttribute, kShapeRecipeAttribute})
    remove_attribute(node, note);
  while (!node.name().empty() && !node_names_.insert(node.name()).second)
    *node.mutable_name() += "_";
  model_.mutable_graph()->add_node()->Swap(&node);
}

void Assembly::add(NodeProto node) {
  for (const std::string& name : names_read_by(node)) supply(name);
  append(std::move(node));
}

std::string Assembly::add_step(const std::string& type, const std::vector<std::string>& inputs,
                               const std::string& stem) {
  std::string output = fresh_name(stem + "/" + type);
  add(make_node(type, inputs, output));
  return output;
}

void Assembly::add_input(NodeProto& node, const std::string& constant) {
  supply(constant);
  node.add_input(constant);
}

void Assembly::rename(const std::string& from, const std::string& to) {
  for (NodeProto& helper : helpers_) {
    rename_input(helper, from, to);
    std::replace(helper.mutable_output()->begin(), helper.mutable_output()->end(), from, to);
  }
  if (const auto helper = helper_of_.extract(from)) helper_of_[to] = helper.mapped();
}

NodeProto* Assembly::helper_of(const std::string& name) {
  return helper_of_.contains(name) ? &helpers_[helper_of_.at(name)] : nullptr;
}

void Assembly::offer(NodeProto node) {
  helper_of_[node.output(0)] = helpers_.size();
  helpers_.push_back(std::move(node));
}

void Assembly::set_alias(const std::string& name, const std::string& value) {
  offer(make_node("Identity", {value}, name));
}

TensorProto& Assembly::add_initializer(const std::string& stem, int type, const Dims& dims) {
  const std::string name = fresh_name(stem);
  TensorProto& tensor = constants_[name];
  tensor.set_name(name);
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(dims.begin(), dims.end());
  return tensor;
}

std::string Assembly::floats(const std::string& stem, const Tensor& tensor, int type, bool shared) {
  auto& [held, name] =
      written_[{shared ? nullptr : tensor.data(), shared ? stem : "", tensor.dims(), type}];
  if (held.has_values()) return name;
  held = tensor;
  TensorProto& stored = add_initializer(stem, type, tensor.dims());
  if (type == TensorProto::FLOAT) {
    stored.set_raw_data(tensor.data(), tensor.values().size_bytes());
    return name = stored.name();
  }
  std::vector<uint16_t> halves;
  for (const float value : tensor.values()) {
    if (std::isinf(from_half(halves.emplace_back(to_half(value)))) && !std::isinf(value))
      refuse("its value {} is beyond the range of float16", value);
  }
  stored.set_raw_data(halves.data(), 2 * halves.size());
  return name = stored.name();
}

std::string Assembly::integers(const std::string& stem, const Dims& values) {
  TensorProto& stored = add_initializer(stem, TensorProto::INT64, {std::ssize(values)});
  stored.mutable_int64_data()->Add(values.begin(), values.end());
  return stored.name();
}

std::string Assembly::narrow_integers(const std::string& stem, int type, const Dims& dims,
                                      std::span<const int32_t> values) {
  TensorProto& stored = add_initializer(stem, type, dims);
  type == TensorProto::INT32 ? stored.set_raw_data(values.data(), values.size_bytes())
                             : stored.set_raw_data(std::string(values.begin(), values.end()));
  return stored.name();
}

void Assembly::drop_unwritten() {
  std::map<std::string, std::string> real_names;
  std::set<std::string> dequantised;
  std::set<std::string> outputs;
  for (const auto& output : model_.graph().output()) outputs.insert(output.name());
  google::protobuf::RepeatedPtrField<NodeProto> nodes;
  for (NodeProto& node : *model_.mutable_graph()->mutable_node()) {
    for (const std::string& name : names_read_by(node)) {
      if (real_names.contains(name)) rename_input(node, name, real_names.at(name));
    }
    if (node.op_type() == "DequantizeLinear") dequantised.insert(node.output(0));
    // Reading a quantised file leaves one in place of each DequantizeLinear.
    const bool is_left_over = node.op_type() == "Identity" && dequantised.contains(node.input(0)) &&
                              !outputs.contains(node.output(0));
    if (is_left_over || find_attribute(node, kUnwrittenAttribute) != nullptr) {
      real_names[node.output(0)] = node.input(0);
    } else {
      nodes.Add()->Swap(&node);
    }
  }
  model_.mutable_graph()->mutable_node()->Swap(&nodes);
}

schema::ModelProto Assembly::finish() && {
  for (const auto& output : model_.graph().output()) supply(output.name());
  drop_unwritten();
  return std::move(model_);
}

}  // namespace prune::onnx
