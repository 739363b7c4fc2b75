// Which of a model's names stand for which values of the graph. Private to proto/.
#pragma once

#include <map>

#include "proto/onnx/messages.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

/// A value that depends on the input and can be run. ONNX may give it axes of 1 that we do not.
struct Operand {
  ValueId value;
  Shape shape;
  Dims dims;  ///< ONNX's, the batch first.
};

/// Keeps them for the writer, in place of the model's own notes of shapes, which surgery outdates.
void note_operands(const std::map<std::string, Operand>& operands, schema::GraphProto& model);

/// Takes them out again.
std::map<std::string, Operand> take_operands(schema::GraphProto& model);

}  // namespace prune::onnx
