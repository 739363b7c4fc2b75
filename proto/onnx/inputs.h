#pragma once
// What a model declares of its inputs. Private to proto/.

#include "proto/onnx/operands.h"

namespace prune::onnx {

struct DeclaredInput {
  std::string name;
  int type;
  Dims dims;  ///< The batch, then channels first. 0 is symbolic.
  bool channels_last = false;

  /// Unknown if an extent is symbolic. An input of rank 3 is one channel, as an array of that rank
  /// is.
  Shape shape() const;
  /// Throws InputError if it cannot have this shape.
  Form form(int64_t batch, const Shape& shape) const;
};

/// Those that are no initializers.
std::vector<DeclaredInput> declared_inputs(const schema::GraphProto& graph);

/// Whether it multiplies by weights or by other values, or may.
bool may_multiply(const NodeProto& node);

/// The names whose values reach a node that may_multiply.
std::set<std::string> names_before_products(const schema::GraphProto& graph);

}  // namespace prune::onnx
