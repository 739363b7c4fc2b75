#pragma once

// A model being written. Private to proto/.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/onnx/messages.h"

namespace prune::onnx {

/// Takes nodes in order. What they read from the source's constants and helper nodes follows them
/// in, and whatever nothing reads is left out.
class Assembly {
 public:
  /// `reserved` are the names that will be written.
  Assembly(schema::ModelProto source, std::set<std::string> reserved);

  int opset() const { return opset_of(model_); }
  std::string fresh_name(std::string wanted);

  void add(NodeProto node);
  /// Adds a helper node with one output, named after `stem`, and returns that name.
  std::string add_step(const std::string& type, const std::vector<std::string>& inputs,
                       const std::string& stem);
  /// For setting its attributes.
  NodeProto& last() { return *model_.mutable_graph()->mutable_node()->rbegin(); }

  /// Makes the helper nodes read and write `to` in place of `from`.
  void rename(const std::string& from, const std::string& to);
  /// Makes `name` another name for `value`, should anything read it.
  void set_alias(const std::string& name, const std::string& value);

  /// These return the initializer's name. Tensors of one storage and shape are written once.
  std::string floats(const std::string& stem, const Tensor& tensor);
  std::string integers(const std::string& stem, const Dims& values);

  schema::ModelProto finish() &&;

 private:
  void supply(const std::string& name);
  void append(NodeProto node);
  TensorProto& add_initializer(const std::string& stem, int type, const Dims& dims);

  schema::ModelProto model_;
  std::set<std::string> taken_;
  std::set<std::string> node_names_;
  std::vector<NodeProto> helpers_;
  std::map<std::string, size_t> helper_of_;  ///< By output, until it is added.
  std::map<std::string, TensorProto> constants_;
  std::map<std::pair<const float*, Dims>, std::pair<Tensor, std::string>> written_;
};

NodeProto make_node(const std::string& type, const std::vector<std::string>& inputs,
                    const std::string& output);

}  // namespace prune::onnx
