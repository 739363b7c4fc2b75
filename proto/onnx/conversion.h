#pragma once
// From one form and type of a value to another, in ONNX's nodes. Private to proto/.

#include "proto/onnx/assembly.h"
#include "proto/onnx/operands.h"

namespace prune::onnx {

/// A value under one of its names.
struct Named {
  std::string name{};
  Form form{};
  int type = TensorProto::FLOAT;
};

/// A name for the same value in this form and type. Its nodes are written only if it is read.
std::string converted(Named from, const Form& form, int type, Assembly& assembly);

/// Makes the Reshape or Expand that writes `name`, if there is one, give these dimensions.
void correct_shape(const std::string& name, const Dims& dims, Assembly& assembly);

}  // namespace prune::onnx
