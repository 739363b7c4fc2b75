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

  /// Whether the model leaves the size of its input symbolic.
  bool has_open_size() const { return has_open_size_; }
  int opset() const { return opset_of(model_); }
  std::string fresh_name(std::string wanted);

  void add(NodeProto node);
  /// Adds a helper node with one output, named after `stem`, and returns that name.
  std::string add_step(const std::string& type, const std::vector<std::string>& inputs,
                       const std::string& stem);
  /// Gives a node that was added one more input, which is a constant.
  void add_input(NodeProto& node, const std::string& constant);
  /// For setting its attributes.
  NodeProto& last() { return *model_.mutable_graph()->mutable_node()->rbegin(); }

  /// The node that will write `name` if anything reads it, or null.
  NodeProto* helper_of(const std::string& name);
  /// The same as `add`, but only if something comes to read its output.
  void offer(NodeProto node);
  /// Reading `name` throws InputError.
  void forbid(const std::string& name) { forbidden_.insert(name); }
  /// Makes the helper nodes read and write `to` in place of `from`.
  void rename(const std::string& from, const std::string& to);
  /// Makes `name` another name for `value`, should anything read it.
  void set_alias(const std::string& name, const std::string& value);

  /// These return the constant's name. Tensors of one storage and shape are written once, and so
  /// are those that are `shared` under their stem.
  std::string floats(const std::string& stem, const Tensor& tensor, int type = TensorProto::FLOAT,
                     bool shared = false);
  std::string integers(const std::string& stem, const Dims& values);
  /// Of INT8, UINT8 or INT32.
  std::string narrow_integers(const std::string& stem, int type, const Dims& dims,
                              std::span<const int32_t> values);

  schema::ModelProto finish() &&;

 private:
  void supply(const std::string& name);
  void append(NodeProto node);
  void drop_unwritten();
  TensorProto& add_initializer(const std::string& stem, int type, const Dims& dims);

  schema::ModelProto model_;
  bool has_open_size_ = false;
  std::set<std::string> taken_;
  std::set<std::string> node_names_;
  std::vector<NodeProto> helpers_;
  std::map<std::string, size_t> helper_of_;  ///< By output, until it is added.
  std::map<std::string, TensorProto> constants_;
  std::set<std::string> forbidden_;
  std::map<std::tuple<const float*, std::string, Dims, int>, std::pair<Tensor, std::string>>
      written_;
};

}  // namespace prune::onnx
