#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/operators.h"
#include "runtime/graph/tensor.h"
#include "runtime/sequences.h"

namespace prune {

/// An index into Graph::values. Surgery only appends values, so an id means the same place in a
/// network and in everything derived from it.
using ValueId = int;

struct Value {
  std::string name;  ///< Not unique: a chain of in-place Caffe layers shares one.
  Shape shape;
  bool width_is_read = false;  ///< Whether the model computes with the number of its channels.
  Meaning meaning = Meaning::unknown;
  bool meaning_is_guessed = false;  ///< Whether only its numbers suggest that.
  /// Which of the file's channels remain. Empty if it was never narrowed.
  std::vector<int> origins{};
  /// How the file gives an output, or a value that a layer which cannot be run reads.
  std::optional<Form> form{};
  std::string output_name{};  ///< What it calls that output.
  std::vector<ValueId>
      shapes_read{};  ///< Those from whose shapes the file works out how to make it.

  const std::string& outer_name() const { return output_name.empty() ? name : output_name; }
};

struct Parameter {
  Tensor tensor;
  float rate_factor = 1;
  float decay_factor = 1;
  std::string shared_as{};  ///< Parameters with the same non-empty name are one.
  /// Of an int8 weight, by output channel. Its values are whole multiples of these.
  std::vector<float> scales{};
};

struct Node {
  std::string name;
  Operator op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Parameter> parameters{};
  std::string source{};                ///< The layer as its file had it. Only proto/ interprets it.
  std::vector<ValueId> folded_away{};  ///< The outputs that it had before it took in its followers.
  std::optional<Operator> source_op{};  ///< What `source` says, where a writer may copy that.

  template <class Op>
  const Op* as() const {
    return std::get_if<Op>(&op);
  }
  template <class Op>
  bool is() const {
    return std::holds_alternative<Op>(op);
  }
  bool is_linear() const { return is<Convolution>() || is<Dense>(); }
  bool has_filters() const { return is_linear() || is<Deconvolution>(); }
  bool is_int8() const { return !parameters.empty() && !parameters[0].scales.empty(); }
  bool is_class_softmax() const { return is<Softmax>() && as<Softmax>()->axis == kChannels; }
  bool is_sigmoid() const {
    return is<Activation>() && as<Activation>()->kind == Activation::Kind::sigmoid;
  }
  bool is_plain_relu() const { return is<Activation>() && as<Activation>()->is_plain_relu(); }
  /// Whether gradient descent changes a parameter of it. BatchNorm's are statistics.
  bool learns() const;
  ValueId input() const { return inputs.front(); }
  ValueId output() const { return outputs.front(); }
  const Tensor& weight() const { return parameters.front().tensor; }
  /// The second parameter's values, or null: the bias of a convolution, dense or scale layer.
  const float* bias() const {
    return parameters.size() > 1 ? parameters[1].tensor.data() : nullptr;
  }
};

/// A directed acyclic graph in which every value is written once.
struct Graph {
  std::string name;
  std::vector<Value> values;
  std::vector<Node> nodes;  ///< Each after the nodes that it reads from.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  ///< The last is the network's answer.
  /// The network as its file had it, without the nodes' parameters.
  std::shared_ptr<const std::string> source;
  std::map<std::string, std::string> metadata{};  ///< Of that file.
  std::string detection_layout{};                 ///< Of the outputs that mean detections.
  /// Whether a recipe of format version 1 reads it: by no metadata, and with no weight on keypoints
  /// or masks.
  bool has_first_defaults = false;
  bool has_open_size = false;  ///< Whether its file is to take inputs of other sizes too.
  int opset = 0;               ///< Of the file, if it is ONNX.
  int fed = 1;                 ///< How many of the inputs, from the first, take the user's data.

  bool is_quantised() const;
  /// The levels that a value has been rounded to, or null.
  const Quantise* levels_of(ValueId value) const;

  std::vector<ValueId> fed_inputs() const { return {inputs.begin(), inputs.begin() + fed}; }
  /// Of one image's data: the input's, or else a vector of each fed input's values in turn.
  Shape fed_shape() const;

  const Shape& shape(ValueId value) const { return values[value].shape; }
  ValueId add_value(std::string value_name, Shape value_shape = {});

  /// Appends a node whose output is named after it, with shapes but no parameter values.
  ValueId append(const std::string& node_name, Operator op, std::vector<ValueId> node_inputs);

  /// The index of the node that writes `value`, or -1.
  int producer(ValueId value) const;
  /// The indices of the nodes that read `value`, each once.
  std::vector<int> consumers(ValueId value) const;
  /// The node that alone reads `value`; -1 if none or several do, or if it is an output.
  int sole_consumer(ValueId value) const;
  bool is_output(ValueId value) const;
  /// How many parameters are shared under this name.
  int uses_of(const std::string& shared_name) const;
  /// Whether a parameter of `node` also serves elsewhere.
  bool shares_parameters(const Node& node) const;
  /// The index of the node of that name, or -1.
  int find(const std::string& node_name) const;

  /// The indices, in order, of the nodes that compute `wanted` from `given`.
  std::vector<int> schedule(const std::vector<ValueId>& given,
                            const std::vector<ValueId>& wanted) const;

  /// The network's answer before any closing softmax.
  ValueId scores() const;

  /// A network of just the nodes at `indices`: it takes what they read and gives what they leave.
  Graph extract(const std::vector<int>& indices) const;
};

}  // namespace prune
