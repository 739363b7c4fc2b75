#include "proto/onnx/operands.h"

#include <algorithm>

namespace prune::onnx {
namespace {

/// The channels that remain must be every combination of the digits that remain.
bool narrow_factors(std::vector<Factor*> factors, const Value& now) {
  if (std::ssize(now.origins) != now.shape.c || contains(now.origins, -1)) return false;
  std::ranges::sort(factors, {}, &Factor::stride);
  int64_t stride = 1;
  for (Factor* factor : factors) {
    std::set<int64_t> digits;
    for (const int channel : now.origins) digits.insert(channel / factor->stride % factor->extent);
    *factor = {kChannels, std::ssize(digits), stride};
    stride *= factor->extent;
  }
  return stride == now.shape.c;
}

}  // namespace

std::optional<Form> adapted(const Operand& operand, const Value& now) {
  Form form = operand.form;
  for (int axis = 0; axis < 3 && operand.shape.known(); ++axis) {
    if (extents_of(operand.shape)[axis] == extents_of(now.shape)[axis]) continue;
    std::vector<Factor*> factors;
    for (Factors& own : form.axes) {
      for (Factor& factor : own) {
        if (factor.axis == axis) factors.push_back(&factor);
      }
    }
    if (factors.size() == 1) {
      factors[0]->extent = extents_of(now.shape)[axis];
    } else if (axis != kChannels || !narrow_factors(factors, now)) {
      return std::nullopt;
    }
  }
  for (Factors& axis : form.axes) axis = merged(axis);
  return form;
}

// A note's dimensions are the value, its shape's three extents, the rank, and then four numbers for
// each factor, the first being the tensor's axis.
void note_operands(const std::map<std::string, Operand>& operands, schema::GraphProto& model) {
  model.clear_value_info();
  for (const auto& [name, operand] : operands) {
    schema::ValueInfoProto& note = *model.add_value_info();
    note.set_name(name);
    Dims numbers{operand.value, operand.shape.c, operand.shape.h, operand.shape.w,
                 std::ssize(operand.form.axes)};
    for (int64_t axis = 0; axis < std::ssize(operand.form.axes); ++axis) {
      for (const Factor& factor : operand.form.axes[axis])
        numbers.insert(numbers.end(), {axis, factor.axis, factor.extent, factor.stride});
    }
    auto& type = *note.mutable_type()->mutable_tensor_type();
    type.set_elem_type(operand.type);
    for (const int64_t number : numbers) type.mutable_shape()->add_dim()->set_dim_value(number);
  }
}

std::map<std::string, Operand> take_operands(schema::GraphProto& model) {
  std::map<std::string, Operand> operands;
  for (const schema::ValueInfoProto& note : model.value_info()) {
    const auto& numbers = note.type().tensor_type().shape().dim();
    const auto at = [&](int i) { return static_cast<int>(numbers[i].dim_value()); };
    Operand& operand = operands[note.name()] = {at(0),
                                                {at(1), at(2), at(3)},
                                                {std::vector<Factors>(at(4))},
                                                note.type().tensor_type().elem_type()};
    for (int i = 5; i < numbers.size(); i += 4)
      operand.form.axes[at(i)].push_back({at(i + 1), at(i + 2), at(i + 3)});
  }
  model.clear_value_info();
  return operands;
}

}  // namespace prune::onnx
