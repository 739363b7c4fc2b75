// Which of a model's names stand for which values of the graph. Private to proto/.
#pragma once

#include <map>

#include "proto/onnx/messages.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

/// Stands for a symbolic batch in shape arithmetic. No real dimension is this prime.
constexpr int64_t kAnyBatch = 1000003;

/// A tensor that depends on the input. Reshapes, transposes and casts give a value more names, each
/// with its own form and type, and no node of ours.
struct Operand {
  ValueId value = -1;
  Shape shape{};  ///< Unknown if it cannot be run.
  Form form{};
  int type = TensorProto::FLOAT;

  Dims dims() const { return form.dims(); }
  size_t rank() const { return form.rank(); }
};

/// The form that the name has once surgery has made its value into `now`. None if no tensor of its
/// axes holds that.
std::optional<Form> adapted(const Operand& operand, const Value& now);

/// Keeps them for the writer, in place of the model's own notes of shapes, which surgery outdates.
void note_operands(const std::map<std::string, Operand>& operands, schema::GraphProto& model);

/// Takes them out again.
std::map<std::string, Operand> take_operands(schema::GraphProto& model);

}  // namespace prune::onnx
