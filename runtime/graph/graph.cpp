#include "runtime/graph/graph.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {

bool Node::learns() const {
  return !is<BatchNorm>() && std::any_of(parameters.begin(), parameters.end(),
                                         [](const Parameter& p) { return p.rate_factor != 0; });
}

Shape Graph::fed_shape() const {
  int64_t size = 0;
  for (const ValueId input : fed_inputs()) size += shape(input).size();
  if (size > INT32_MAX) refuse("its inputs are too large together");
  return fed == 1 ? shape(inputs.front()) : Shape{static_cast<int>(size), 1, 1};
}

ValueId Graph::add_value(std::string value_name, Shape value_shape) {
  values.push_back({std::move(value_name), value_shape});
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::append(const std::string& node_name, Operator op, std::vector<ValueId> node_inputs) {
  const ValueId output = add_value(node_name);
  nodes.push_back({node_name, std::move(op), std::move(node_inputs), {output}});
  infer_node_shapes(*this, nodes.back());
  return output;
}

int Graph::producer(ValueId value) const {
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (contains(nodes[index].outputs, value)) return index;
  }
  return -1;
}

std::vector<int> Graph::consumers(ValueId value) const {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (contains(nodes[index].inputs, value)) found.push_back(index);
  }
  return found;
}

int Graph::sole_consumer(ValueId value) const {
  const std::vector<int> readers = consumers(value);
  return readers.size() == 1 && !is_output(value) ? readers.front() : -1;
}

bool Graph::is_quantised() const {
  return std::ranges::any_of(
      nodes, [](const Node& node) { return node.is<Quantise>() || node.is_int8(); });
}

const Quantise* Graph::levels_of(ValueId value) const {
  const int index = producer(value);
  return index < 0 ? nullptr : nodes[index].as<Quantise>();
}

bool Graph::is_output(ValueId value) const { return contains(outputs, value); }

int Graph::uses_of(const std::string& shared_name) const {
  int uses = 0;
  for (const Node& node : nodes) {
    for (const Parameter& parameter : node.parameters)
      uses += parameter.shared_as == shared_name ? 1 : 0;
  }
  return uses;
}

bool Graph::shares_parameters(const Node& node) const {
  return std::any_of(node.parameters.begin(), node.parameters.end(), [&](const Parameter& own) {
    return !own.shared_as.empty() && uses_of(own.shared_as) > 1;
  });
}

int Graph::find(const std::string& node_name) const {
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (nodes[index].name == node_name) return index;
  }
  return -1;
}

std::vector<int> Graph::schedule(const std::vector<ValueId>& given,
                                 const std::vector<ValueId>& wanted) const {
  std::vector<bool> missing(values.size());
  const auto require = [&](const std::vector<ValueId>& needed) {
    for (const ValueId value : needed) missing[value] = !contains(given, value);
  };
  require(wanted);
  std::vector<int> order;
  for (int index = static_cast<int>(nodes.size()) - 1; index >= 0; --index) {
    const Node& node = nodes[index];
    if (std::none_of(node.outputs.begin(), node.outputs.end(),
                     [&](ValueId v) { return missing[v]; }))
      continue;
    for (const ValueId value : node.outputs) missing[value] = false;
    require(node.inputs);
    order.push_back(index);
  }
  if (const auto lack = std::find(missing.begin(), missing.end(), true); lack != missing.end()) {
    refuse("the network needs the input '{}', for which there is no data",
           values[lack - missing.begin()].name);
  }
  std::reverse(order.begin(), order.end());
  return order;
}

ValueId Graph::scores() const {
  const int last = producer(outputs.back());
  return last >= 0 && nodes[last].is_class_softmax() ? nodes[last].input() : outputs.back();
}

Graph Graph::extract(const std::vector<int>& indices) const {
  Graph part;
  part.name = name;
  part.values = values;
  for (const int index : indices) {
    for (const ValueId value : nodes[index].inputs) {
      if (part.producer(value) < 0 && !contains(part.inputs, value)) part.inputs.push_back(value);
    }
    part.nodes.push_back(nodes[index]);
  }
  for (const Node& node : part.nodes) {
    for (const ValueId value : node.outputs) {
      if (part.consumers(value).empty()) part.outputs.push_back(value);
    }
  }
  return part;
}

}  // namespace prune
