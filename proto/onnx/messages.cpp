#include "proto/onnx/messages.h"

#include <algorithm>
#include <charconv>

#include "proto/text.h"
#include "proto/wire_limits.h"
#include "runtime/error.h"

namespace prune::onnx {
namespace {

using Attribute = schema::AttributeProto;

/// Reads the weights that a model keeps in files beside it.
class ExternalData {
 public:
  ExternalData(const InputFile& model, std::set<Path>* files) : model_(model), files_(files) {}

  void take_in(schema::GraphProto& graph) {
    for (TensorProto& tensor : *graph.mutable_initializer()) take_in(tensor);
    for (NodeProto& node : *graph.mutable_node()) {
      for (Attribute& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) take_in(*attribute.mutable_t());
        if (attribute.has_g()) take_in(*attribute.mutable_g());
      }
    }
  }

 private:
  void take_in(TensorProto& tensor) {
    if (tensor.data_location() != TensorProto::EXTERNAL) return;
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    const MappedFile file(located(tensor.name(), entries["location"]));
    const auto number = [&](const char* key, size_t value) {
      const std::string& text = entries[key];
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (!text.empty() && (error != std::errc() || end != text.data() + text.size()))
        refuse("tensor '{}': its {} '{}' is not a number", tensor.name(), key, text);
      return value;
    };
    const size_t size = file.bytes().size();
    const size_t offset = number("offset", 0);
    const size_t length = number("length", size - std::min(offset, size));
    if (offset > size || length > size - offset)
      refuse("tensor '{}': its data file '{}' is cut short", tensor.name(), entries["location"]);
    total_ += length;
    if (total_ > kMaxWeightBytes)
      refuse("its weights are over the limit of {} GiB", kMaxWeightBytes >> 30);
    tensor.set_raw_data(file.bytes().data() + offset, length);
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  /// Otherwise a model could copy any file of the user's into the output.
  Path located(const std::string& tensor, const std::string& location) const {
    if (model_.bytes)
      refuse("tensor '{}' is in the file '{}', so load the model from its own file", tensor,
             location);
    const Path folder = weakly_canonical(absolute(model_.path).parent_path());
    // Where the model really is, if it is a link, as in a download cache.
    const Path store = weakly_canonical(absolute(model_.path)).parent_path();
    std::error_code ignored;
    Path file = weakly_canonical(folder / location, ignored);
    const auto within = [&](const Path& top) {
      return std::mismatch(top.begin(), top.end(), file.begin(), file.end()).first == top.end();
    };
    if (Path(location).is_absolute() || !(within(folder) || within(store)))
      refuse("tensor '{}': its data file '{}' is outside the model's folder", tensor, location);
    if (files_ != nullptr) files_->insert(file);
    return file;
  }

  const InputFile& model_;
  std::set<Path>* files_;
  size_t total_ = 0;
};

Attribute& fresh_attribute(NodeProto& node, const std::string& name,
                           Attribute::AttributeType type) {
  remove_attribute(node, name);
  Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

}  // namespace

schema::ModelProto read_model_file(const InputFile& input, std::set<Path>* data_files) {
  const Path& path = input.path;
  const MappedFile file(input, kMaxMessageMebibytes);
  const std::string_view bytes = file.bytes();
  refuse_placeholder(path, bytes);
  require_few_parts(path, bytes, {schema::ModelProto::kGraphFieldNumber});
  schema::ModelProto model;
  if (!model.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      model.graph().node().empty())
    refuse("{}: the file is empty, truncated, corrupt or not an ONNX model", path.string());
  naming(path.string(), [&] { ExternalData(input, data_files).take_in(*model.mutable_graph()); });
  return model;
}

NodeProto make_node(const std::string& type, const std::vector<std::string>& inputs,
                    const std::string& output) {
  NodeProto node;
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

bool is_standard_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int opset_of(const schema::ModelProto& model) {
  for (const auto& opset : model.opset_import()) {
    if (is_standard_domain(opset.domain())) return static_cast<int>(opset.version());
  }
  return 0;
}

std::string name_of(const NodeProto& node) {
  return node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
}

std::vector<std::string> names_read_by(const NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const Attribute& attribute : node.attribute()) {
    for (const NodeProto& inner : attribute.g().node()) {
      for (std::string& name : names_read_by(inner)) names.push_back(std::move(name));
    }
  }
  return names;
}

void rename_input(NodeProto& node, const std::string& from, const std::string& to) {
  std::replace(node.mutable_input()->begin(), node.mutable_input()->end(), from, to);
  for (Attribute& attribute : *node.mutable_attribute()) {
    if (!attribute.has_g()) continue;
    for (NodeProto& inner : *attribute.mutable_g()->mutable_node()) rename_input(inner, from, to);
  }
}

const Attribute* find_attribute(const NodeProto& node, const std::string& name) {
  for (const Attribute& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

int64_t integer_of(const NodeProto& node, const std::string& name, int64_t otherwise) {
  const Attribute* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->i() : otherwise;
}

float real_of(const NodeProto& node, const std::string& name, float otherwise) {
  const Attribute* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->f() : otherwise;
}

std::string text_of(const NodeProto& node, const std::string& name, const std::string& otherwise) {
  const Attribute* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->s() : otherwise;
}

Dims integers_of(const NodeProto& node, const std::string& name, const Dims& otherwise) {
  const Attribute* attribute = find_attribute(node, name);
  return attribute != nullptr ? Dims(attribute->ints().begin(), attribute->ints().end())
                              : otherwise;
}

bool pads_automatically(const NodeProto& node) {
  const std::string mode = text_of(node, "auto_pad", "");
  return mode.starts_with("SAME") || mode == "VALID";
}

void remove_attribute(NodeProto& node, const std::string& name) {
  for (int i = node.attribute_size(); i-- > 0;) {
    if (node.attribute(i).name() == name) node.mutable_attribute()->DeleteSubrange(i, 1);
  }
}

void set_integer(NodeProto& node, const std::string& name, int64_t value) {
  fresh_attribute(node, name, Attribute::INT).set_i(value);
}

void set_real(NodeProto& node, const std::string& name, float value) {
  fresh_attribute(node, name, Attribute::FLOAT).set_f(value);
}

void set_text(NodeProto& node, const std::string& name, const std::string& value) {
  fresh_attribute(node, name, Attribute::STRING).set_s(value);
}

void set_integers(NodeProto& node, const std::string& name, const Dims& values) {
  fresh_attribute(node, name, Attribute::INTS).mutable_ints()->Add(values.begin(), values.end());
}

}  // namespace prune::onnx
