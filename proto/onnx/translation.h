#pragma once

// One ONNX node on its way to becoming our operators. Private to proto/.

#include <vector>

#include "proto/onnx/constants.h"
#include "proto/onnx/placement.h"

namespace prune::onnx {

/// One node of ours.
struct Step {
  Operator op;
  std::vector<ValueId> inputs;
  std::vector<Tensor> parameters;
  Operand result;
  /// If it is not -1, the file has no such node: it only brings this input into the form that the
  /// next steps need.
  int prepares = -1;
  /// Of the node's outputs. -1 for a value on the way.
  int gives = -1;
};

/// Nothing changes the graph until the whole node is understood. Any call may throw NotUnderstood.
class Translation {
 public:
  /// `next_value` is the id that the first step's result will have.
  Translation(const NodeProto& source, const std::map<std::string, Operand>& operands,
              Constants& known, int model_opset, int64_t model_batch, ValueId next_value);

  bool has_input(int index) const {
    return index < node.input_size() && !node.input(index).empty();
  }
  bool is_value(int index) const {
    return has_input(index) && operands_.contains(node.input(index));
  }
  /// As the file has it, of any type.
  Operand view(int index);
  /// Of numbers that we can compute with, each held once.
  Operand value(int index);
  /// A value or a constant under a placement, with axes of 1 in front to make up `rank`.
  Operand placed(int index, const Placement& placement, size_t rank = 0);
  /// A constant, broadcast to `dims`, as a value.
  Operand literal(int index, const Placement& placement, const Dims& dims);
  /// An input, with these axes as its channels.
  Operand with_channels(const Axes& axes, int index = 0);
  /// The first input as a batch of maps or of 1-D signals.
  Operand as_map();

  /// A constant that meets a value. If it repeats itself for each image, it is kept once.
  Tensor constant(int index) const;
  Tensor parameter(int index) const;
  /// An input, or in early opsets an attribute.
  float scalar(const char* attribute, int index, float otherwise) const;
  int own_axis(int64_t otherwise, size_t rank) const;

  /// Its result has the first input's form and type, to be corrected before it is given.
  Operand add(Operator op, const std::vector<Operand>& inputs, std::vector<Tensor> parameters = {});
  /// The node's next output.
  void give(const Operand& result);
  /// Whether each input that depends on the images was looked at.
  bool is_complete() const;

  const NodeProto& node;
  const std::string& type;
  Constants& constants;
  int opset;
  int64_t batch;
  std::vector<Step> steps;
  std::vector<Operand> results;

 private:
  const Operand& first_value() const;

  const std::map<std::string, Operand>& operands_;
  ValueId next_value_;
  std::set<int> seen_;
};

/// Holds a size that the file gives to what an int can take.
int small(int64_t number);

bool is_floating(int type);

using Translator = void (*)(Translation&);
using Translators = std::map<std::string, Translator>;

// By ONNX's name of the operator.
Translators arithmetic_translators();
Translators layer_translators();
Translators moving_translators();
Translators view_translators();

void translate(Translation& translation);

}  // namespace prune::onnx
