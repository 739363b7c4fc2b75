#pragma once

// What a model computes without its input: weights, and arithmetic on shapes. Private to proto/.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proto/onnx/messages.h"

namespace prune::onnx {

/// Over all of a model's constants, so that a small file cannot ask for much memory.
constexpr int64_t kMaxComputedValues = int64_t{1} << 26;
constexpr size_t kMaxRank = 8;

/// A tensor of any numeric type.
struct Constant {
  Dims dims;
  std::vector<double> values;
  int type = TensorProto::INT64;

  /// Held within ±2⁶².
  Dims integers() const;

  bool operator==(const Constant&) const = default;
};

/// A node that is valid, perhaps, but that we cannot follow. It is kept as it is.
class NotUnderstood : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void require(bool holds, const char* otherwise);

/// An axis counted from the front. Throws NotUnderstood if there is no such axis.
int axis_among(int64_t axis, size_t rank);

/// What a slice takes of an axis.
Dims slice_indices(int64_t extent, int64_t begin, int64_t end, int64_t step);

class Constants {
 public:
  /// Refers to the initializers of `graph`.
  Constants(const schema::GraphProto& graph, int opset);
  /// Has the constants of `base`, but for those that it folds itself.
  explicit Constants(const Constants* base) : base_(base), opset_(base->opset_) {}

  bool has(const std::string& name) const {
    return stored_.contains(name) || computed_.contains(name);
  }

  /// Takes the node's outputs for constants. Those that it cannot compute have no value. It goes on
  /// referring to a Constant node.
  void fold(const NodeProto& node);
  /// The same for a Shape node, given its input's dimensions.
  void fold_shape(const NodeProto& node, const Dims& dims);

  // These throw NotUnderstood if there is no such value.
  Constant at(const std::string& name) const;
  int type_of(const std::string& name) const;
  /// Of floats or halves. One name always gives the same storage.
  Tensor weights(const std::string& name);
  /// The same of a matrix, transposed.
  Tensor transposed_weights(const std::string& name);
  /// The same, of any type.
  Tensor numbers(const std::string& name);

  /// A node's optional input.
  std::optional<Constant> input(const NodeProto& node, int index) const;
  /// A list that is an attribute in early opsets, and an input in later ones.
  Dims list(const NodeProto& node, const char* attribute, int index) const;

  struct SliceStep {
    int axis;
    int begin;
    int end;
    int step;
  };
  /// What a Slice node does to an input of this rank.
  std::vector<SliceStep> slice_steps(const NodeProto& node, size_t rank) const;

  /// The dimensions that a Reshape, Flatten, Squeeze or Unsqueeze makes of `dims`.
  Dims reshaped(const NodeProto& node, Dims dims) const;

 private:
  Constant compute(const NodeProto& node);

  const Constants* base_ = nullptr;
  int opset_;
  std::map<std::string, const TensorProto*> stored_;
  std::set<std::string> widened_;  ///< Those that are stored as halves, and cast to floats.
  std::map<std::string, std::optional<Constant>> computed_;
  std::map<std::string, Tensor> weights_;
  std::map<const float*, Tensor> transposes_;
  int64_t computed_values_ = 0;  ///< Those read count too, since they are copied.
};

bool only_reshapes(const std::string& type);

}  // namespace prune::onnx
