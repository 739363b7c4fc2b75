#include "proto/onnx/local_functions.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <map>
#include <set>

#include "runtime/error.h"

namespace prune::onnx {
namespace {

using schema::FunctionProto;

/// Fields that came after the oldest schema that we build with, read from the bytes in any case.
template <class Message>
std::vector<std::string> late_fields(const Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializePartialAsString());
  std::vector<std::string> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      found.emplace_back(field.length_delimited());
  }
  return found;
}

constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

class Inliner {
 public:
  Inliner(const schema::ModelProto& model, int most_nodes) : left_(most_nodes) {
    for (const FunctionProto& function : model.functions()) {
      const auto has_subgraph = [](const NodeProto& node) {
        return std::ranges::any_of(node.attribute(), &schema::AttributeProto::has_g);
      };
      if (std::ranges::none_of(function.node(), has_subgraph))
        functions_[{function.domain(), function.name(),
                    late_fields(function, kFunctionOverloadField)}] = &function;
    }
  }

  void add(NodeProto node, int depth = 0) {
    constexpr int kDeepest = 32;
    if (--left_ < 0 || depth > kDeepest)
      refuse("its functions call each other without end, or make too many nodes");
    const auto found = is_standard_domain(node.domain())
                           ? functions_.end()
                           : functions_.find({node.domain(), node.op_type(),
                                              late_fields(node, kNodeOverloadField)});
    if (found == functions_.end() || node.output().empty()) return nodes.Add()->Swap(&node);
    const FunctionProto& function = *found->second;
    const std::string scope = node.output(0) + "/";
    std::map<std::string, std::string> names{{"", ""}};
    for (int i = 0; i < function.input_size(); ++i)
      names[function.input(i)] = i < node.input_size() ? node.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), node.output_size()); ++i) {
      if (!node.output(i).empty()) names[function.output(i)] = node.output(i);
    }
    for (NodeProto inner : function.node()) {
      for (auto* list : {inner.mutable_input(), inner.mutable_output()}) {
        for (std::string& name : *list)
          name = names.try_emplace(name, std::string(scope).append(name)).first->second;
      }
      if (!inner.name().empty())
        inner.set_name((node.name().empty() ? scope : node.name() + "/") + inner.name());
      bind_attributes(inner, node, function);
      add(std::move(inner), depth + 1);
    }
  }

  google::protobuf::RepeatedPtrField<NodeProto> nodes;

 private:
  static void bind_attributes(NodeProto& inner, NodeProto call, const FunctionProto& function) {
    for (int i = inner.attribute_size(); i-- > 0;) {
      const std::string name = inner.attribute(i).name();
      const std::string reference = inner.attribute(i).ref_attr_name();
      if (reference.empty()) continue;
      if (find_attribute(call, reference) == nullptr) {
        for (const std::string& bytes : late_fields(function, kFunctionDefaultsField))
          call.add_attribute()->ParsePartialFromString(bytes);
      }
      if (const auto* given = find_attribute(call, reference)) {
        *inner.mutable_attribute(i) = *given;
        inner.mutable_attribute(i)->set_name(name);
      } else {
        inner.mutable_attribute()->DeleteSubrange(i, 1);
      }
    }
  }

  std::map<std::tuple<std::string, std::string, std::vector<std::string>>, const FunctionProto*>
      functions_;
  int left_;
};

}  // namespace

void inline_functions(schema::ModelProto& model, int most_nodes) {
  if (model.functions().empty()) return;
  Inliner inliner(model, most_nodes);
  for (NodeProto& node : *model.mutable_graph()->mutable_node()) inliner.add(std::move(node));
  model.mutable_graph()->mutable_node()->Swap(&inliner.nodes);
  std::set<std::string> domains;
  for (const auto& opset : model.opset_import()) domains.insert(opset.domain());
  for (const FunctionProto& function : model.functions()) {
    for (const auto& opset : function.opset_import()) {
      if (domains.insert(opset.domain()).second) *model.add_opset_import() = opset;
    }
  }
}

}  // namespace prune::onnx
