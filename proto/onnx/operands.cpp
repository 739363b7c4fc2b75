#include "proto/onnx/operands.h"

namespace prune::onnx {

// Each note's dimensions are the value, its shape's three extents, and then ONNX's dimensions.
void note_operands(const std::map<std::string, Operand>& operands, schema::GraphProto& model) {
  model.clear_value_info();
  for (const auto& [name, operand] : operands) {
    schema::ValueInfoProto& note = *model.add_value_info();
    note.set_name(name);
    Dims numbers{operand.value, operand.shape.c, operand.shape.h, operand.shape.w};
    numbers.insert(numbers.end(), operand.dims.begin(), operand.dims.end());
    for (const int64_t number : numbers)
      note.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_value(number);
  }
}

std::map<std::string, Operand> take_operands(schema::GraphProto& model) {
  std::map<std::string, Operand> operands;
  for (const schema::ValueInfoProto& note : model.value_info()) {
    const auto& numbers = note.type().tensor_type().shape().dim();
    const auto at = [&](int i) { return static_cast<int>(numbers[i].dim_value()); };
    Operand& operand = operands[note.name()] = {at(0), {at(1), at(2), at(3)}, {}};
    for (int i = 4; i < numbers.size(); ++i) operand.dims.push_back(numbers[i].dim_value());
  }
  model.clear_value_info();
  return operands;
}

}  // namespace prune::onnx
