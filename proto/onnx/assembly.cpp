#include "proto/onnx/assembly.h"

#include <utility>

namespace prune::onnx {

NodeProto make_node(const std::string& type, const std::vector<std::string>& inputs,
                    const std::string& output) {
  NodeProto node;
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

Assembly::Assembly(schema::ModelProto source, std::set<std::string> reserved)
    : model_(std::move(source)), taken_(std::move(reserved)) {
  schema::GraphProto& graph = *model_.mutable_graph();
  for (const auto& input : graph.input()) taken_.insert(input.name());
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

void Assembly::rename(const std::string& from, const std::string& to) {
  for (NodeProto& helper : helpers_) {
    rename_input(helper, from, to);
    std::replace(helper.mutable_output()->begin(), helper.mutable_output()->end(), from, to);
  }
  if (const auto helper = helper_of_.extract(from)) helper_of_[to] = helper.mapped();
}

void Assembly::set_alias(const std::string& name, const std::string& value) {
  helper_of_[name] = helpers_.size();
  helpers_.push_back(make_node("Identity", {value}, name));
}

TensorProto& Assembly::add_initializer(const std::string& stem, int type, const Dims& dims) {
  TensorProto& tensor = *model_.mutable_graph()->add_initializer();
  tensor.set_name(fresh_name(stem));
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(dims.begin(), dims.end());
  return tensor;
}

std::string Assembly::floats(const std::string& stem, const Tensor& tensor) {
  auto& [held, name] = written_[{tensor.data(), tensor.dims()}];
  if (held.has_values()) return name;
  held = tensor;
  TensorProto& stored = add_initializer(stem, TensorProto::FLOAT, tensor.dims());
  stored.set_raw_data(tensor.data(), tensor.values().size_bytes());
  return name = stored.name();
}

std::string Assembly::integers(const std::string& stem, const Dims& values) {
  TensorProto& stored = add_initializer(stem, TensorProto::INT64, {std::ssize(values)});
  stored.mutable_int64_data()->Add(values.begin(), values.end());
  return stored.name();
}

schema::ModelProto Assembly::finish() && {
  for (const auto& output : model_.graph().output()) supply(output.name());
  return std::move(model_);
}

}  // namespace prune::onnx
