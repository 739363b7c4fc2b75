#include "proto/onnx/ports.h"

#include <algorithm>

#include "proto/onnx/operands.h"
#include "proto/onnx/translation.h"

namespace prune::onnx {
namespace {

Port port_of(const schema::ValueInfoProto& info) {
  Port port{info.name(), info.type().tensor_type().elem_type(), {}};
  for (const auto& dim : info.type().tensor_type().shape().dim())
    port.dims.push_back(std::max<int64_t>(dim.dim_value(), 0));
  return port;
}

Form for_one_image(Form form) {
  for (Factors& axis : form.axes) {
    for (Factor& factor : axis) {
      if (factor.axis == kImages && factor.extent == kAnyBatch) factor.extent = 1;
    }
  }
  return form;
}

size_t index_of(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::find(ports, name, &Port::name) - ports.begin();
}

}  // namespace

Ports ports_of(const InputFile& file, const Graph& graph, const std::vector<ValueId>& wanted) {
  const schema::ModelProto model = read_model_file(file, nullptr);
  auto source = from_source<schema::ModelProto>(*graph.source);
  const std::map<std::string, Operand> operands = take_operands(*source.mutable_graph());
  Ports ports{model.SerializePartialAsString()};
  for (const auto& input : source.graph().input()) ports.inputs.push_back(port_of(input));
  for (const auto& output : model.graph().output()) ports.outputs.push_back(port_of(output));
  for (const auto& entry : model.metadata_props()) ports.metadata[entry.key()] = entry.value();
  for (const ValueId input : graph.fed_inputs()) {
    const std::string& name = graph.values[input].name;
    ports.fed.push_back(
        {input, index_of(ports.inputs, name), for_one_image(operands.at(name).form)});
  }

  std::set<std::string> written;
  std::map<std::string, std::string> dequantised;
  for (const NodeProto& node : model.graph().node()) {
    written.insert(node.output().begin(), node.output().end());
    if (node.op_type() == "DequantizeLinear") dequantised[node.input(0)] = node.output(0);
  }
  schema::ModelProto more;
  std::set<ValueId> seen;
  for (std::vector<ValueId> open = wanted; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    if (!seen.insert(id).second || graph.producer(id) < 0) continue;
    const Value& value = graph.values[id];
    const std::string& name = dequantised.contains(value.outer_name())
                                  ? dequantised.at(value.outer_name())
                                  : value.outer_name();
    const auto operand = operands.find(name);
    if (!written.contains(name) || operand == operands.end() || operand->second.value != id ||
        !is_floating(operand->second.type) || graph.nodes[graph.producer(id)].is<Literal>()) {
      std::ranges::copy(graph.nodes[graph.producer(id)].inputs, std::back_inserter(open));
      continue;
    }
    size_t port = index_of(ports.outputs, name);
    if (port == ports.outputs.size()) {
      port += more.graph().output_size();
      schema::ValueInfoProto& output = *more.mutable_graph()->add_output();
      output.set_name(name);
      output.mutable_type()->mutable_tensor_type()->set_elem_type(operand->second.type);
    }
    ports.given.push_back({id, port, for_one_image(operand->second.form)});
  }
  // Protobuf reads two messages in a row as one, with their lists joined.
  ports.more_outputs = more.SerializePartialAsString();
  return ports;
}

}  // namespace prune::onnx
