#include "proto/onnx/opsets.h"

#include <algorithm>
#include <map>

namespace prune::onnx {

bool changes_meaning(const NodeProto& node, int opset) {
  static const std::map<std::string, int> kSince{
      {"Upsample", 13}, {"Resize", 11},     {"Clip", 11},    {"Pad", 11},  {"Scatter", 13},
      {"Softmax", 13},  {"LogSoftmax", 13}, {"Hardmax", 13}, {"Loop", 11}, {"Scan", 13}};
  for (const schema::AttributeProto& attribute : node.attribute()) {
    if (std::ranges::any_of(attribute.g().node(),
                            [&](const NodeProto& inner) { return changes_meaning(inner, opset); }))
      return true;
  }
  const auto found = kSince.find(node.op_type());
  if (found == kSince.end() || opset >= found->second) return false;
  // Along the last axis, a softmax is what it was.
  const int64_t axis = integer_of(node, "axis", 1);
  return !node.op_type().ends_with("max") ||
         (axis != -1 && axis != integer_of(node, kRankAttribute, 0) - 1);
}

void respell_for_int8_opset(schema::GraphProto& graph) {
  static const std::map<std::string, std::vector<const char*>> kMoved{
      {"Squeeze", {"axes"}}, {"Unsqueeze", {"axes"}}, {"ReduceSum", {"axes"}},
      {"Split", {"split"}},  {"TopK", {"k"}},         {"Slice", {"starts", "ends", "axes"}}};
  for (NodeProto& node : *graph.mutable_node()) {
    for (schema::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) respell_for_int8_opset(*attribute.mutable_g());
    }
    if (node.op_type() == "Dropout") remove_attribute(node, "ratio");
    if (node.op_type() == "BatchNormalization") remove_attribute(node, "spatial");
    if (!kMoved.contains(node.op_type())) continue;
    for (const char* name : kMoved.at(node.op_type())) {
      if (find_attribute(node, name) == nullptr) continue;
      const Dims list =
          node.op_type() == "TopK" ? Dims{integer_of(node, name, 1)} : integers_of(node, name);
      TensorProto& tensor = *graph.add_initializer();
      tensor.set_name(node.output(0) + "/attribute." + name);
      tensor.set_data_type(TensorProto::INT64);
      tensor.add_dims(std::ssize(list));
      tensor.mutable_int64_data()->Add(list.begin(), list.end());
      node.add_input(tensor.name());
      remove_attribute(node, name);
    }
  }
}

}  // namespace prune::onnx
