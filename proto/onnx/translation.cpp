#include "proto/onnx/translation.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

Form padded_to(Form form, size_t rank) {
  if (rank > form.rank()) form.axes.insert(form.axes.begin(), rank - form.rank(), {});
  return form;
}

Shape shape_of(const Rearrange& op) {
  const Dims extents = Form{{op.axes.begin(), op.axes.end()}}.dims();
  require(element_count(extents) <= kMaxTensorElements, "a tensor of its is too large");
  return {static_cast<int>(extents[0]), static_cast<int>(extents[1]), static_cast<int>(extents[2])};
}

}  // namespace

int small(int64_t number) {
  require(number > -(1 << 24) && number < 1 << 24, "a size of its is out of range");
  return static_cast<int>(number);
}

bool is_floating(int type) { return type == TensorProto::FLOAT || type == TensorProto::FLOAT16; }

Translation::Translation(const NodeProto& source, const std::map<std::string, Operand>& operands,
                         Constants& known, int model_opset, int64_t model_batch, ValueId next_value)
    : node(source),
      type(source.op_type()),
      constants(known),
      opset(model_opset),
      batch(model_batch),
      operands_(operands),
      next_value_(next_value) {}

Operand Translation::view(int index) {
  require(is_value(index), "only its first input may depend on the images");
  seen_.insert(index);
  return operands_.at(node.input(index));
}

Operand Translation::value(int index) {
  Operand x = view(index);
  require(is_floating(x.type) || x.type == TensorProto::BOOL, "it computes with integers");
  if (x.form.axis_along(kRepeats) < 0) return x;
  return placed(index, placement_for(x, extents_per_image(x.form), {}));
}

Operand Translation::placed(int index, const Placement& placement, size_t rank) {
  if (!is_value(index)) {
    Dims dims = constant(index).dims();
    if (rank > dims.size()) dims.insert(dims.begin(), rank - dims.size(), 1);
    return literal(index, placement, dims);
  }
  Operand x = view(index);
  const auto prepared = std::ranges::find(steps.rbegin(), steps.rend(), index, &Step::prepares);
  if (prepared != steps.rend()) x = prepared->result;
  const auto [op, form] = rearranged(padded_to(x.form, rank), placement);
  const Form own = Form::channels_first(1, x.shape);
  if (!std::equal(op.axes.begin(), op.axes.end(), own.axes.begin() + 1)) {
    shape_of(op);
    x = add(op, {x});
    steps.back().prepares = index;
    steps.back().result.form = {{form.axes.end() - std::ssize(x.form.axes), form.axes.end()}};
  }
  x.form = form;
  return x;
}

Operand Translation::literal(int index, const Placement& placement, const Dims& dims) {
  const Tensor tensor = constant(index);
  require(tensor.size() > 0 && tensor.dims().size() <= dims.size(), "its constant does not fit");
  const Shape flat{1, 1, static_cast<int>(tensor.size())};
  Form given = padded_to(*Form::channels_first(1, flat).reshaped(tensor.dims()), dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (given.axes[axis].empty()) given = given.with_axis(axis, kRepeats, dims[axis]);
  }
  require(given.dims() == dims, "its constant does not fit");
  const auto [op, form] = rearranged(given, placement);
  const Shape shape = shape_of(op);
  const Tensor values(
      {shape.c, shape.h, shape.w},
      gathered(tensor.values(), flat, Form{{op.axes.begin(), op.axes.end()}}.flat()));
  Operand result = add(Literal{values}, {first_value()});
  steps.back().prepares = index;
  result.form = form;
  return steps.back().result = result;
}

Operand Translation::with_channels(const Axes& axes, int index) {
  Operand x = value(index);
  Form chosen;
  for (const int axis : axes) chosen.axes.push_back(x.form.axes[axis]);
  if (chosen.flat() == merged({{kChannels, x.shape.c}})) return x;
  return placed(index, placement_for(x, extents_per_image(x.form), {axes}, true));
}

Operand Translation::as_map() {
  const Operand x = value(0);
  require(x.rank() == 3 || x.rank() == 4, "it has other than one or two spatial axes");
  require(x.form.axes[0] == merged({{kImages, batch}}), "its first axis is not the batch");
  return placed(0, x.rank() == 4 ? Placement{{{1}, {2}, {3}}} : Placement{{{1}, {}, {2}}});
}

const Operand& Translation::first_value() const {
  int index = 0;
  while (!is_value(index)) ++index;
  return operands_.at(node.input(index));
}

Tensor Translation::constant(int index) const {
  require(has_input(index), "it lacks an input");
  Tensor tensor = constants.numbers(node.input(index));
  if (batch == 1 || tensor.dims().size() != first_value().rank() ||
      first_value().form.axis_along(kImages) != 0 || tensor.dims()[0] != batch)
    return tensor;
  const Tensor once = tensor.gather(0, std::array{0});
  return std::equal(tensor.values().begin() + once.size(), tensor.values().end(), tensor.data())
             ? once
             : tensor;
}

Tensor Translation::parameter(int index) const {
  if (!has_input(index)) refuse("it lacks its input {}", index);
  Tensor tensor = constants.weights(node.input(index));
  if (!all_finite(tensor.values()))
    refuse("its weights '{}' contain NaN or infinity", node.input(index));
  return tensor;
}

float Translation::scalar(const char* attribute, int index, float otherwise) const {
  const std::optional<Constant> given = constants.input(node, index);
  require(!given || given->values.size() == 1, "it needs a single number");
  return given ? static_cast<float>(given->values[0]) : real_of(node, attribute, otherwise);
}

int Translation::own_axis(int64_t otherwise, size_t rank) const {
  return axis_among(integer_of(node, "axis", otherwise), rank);
}

Operand Translation::add(Operator op, const std::vector<Operand>& inputs,
                         std::vector<Tensor> parameters) {
  Step step{std::move(op), {}, std::move(parameters), inputs.front()};
  Site site{step.op, {}};
  for (const Operand& input : inputs) {
    step.inputs.push_back(input.value);
    site.inputs.push_back(input.shape);
  }
  step.result.value = next_value_++;
  step.result.shape = definition_of(step.op).signature(site).output;
  return steps.emplace_back(std::move(step)).result;
}

void Translation::give(const Operand& result) {
  for (Step& step : steps) {
    if (step.prepares >= 0 || step.result.value != result.value) continue;
    step.result = result;
    step.gives = static_cast<int>(results.size());
  }
  results.push_back(result);
}

bool Translation::is_complete() const {
  for (int index = 0; index < node.input_size(); ++index) {
    if (is_value(index) && !seen_.contains(index)) return false;
  }
  return true;
}

void translate(Translation& translation) {
  static const Translators kAll = [] {
    Translators all;
    for (Translators family :
         {arithmetic_translators(), layer_translators(), moving_translators(), view_translators()})
      all.merge(family);
    return all;
  }();
  require(is_standard_domain(translation.node.domain()), "its domain is not supported");
  const auto found = kAll.find(translation.type);
  if (found == kAll.end())
    throw NotUnderstood(fmt::format("its type '{}' is not supported", translation.type));
  found->second(translation);
  require(translation.is_complete(), "only its first input may depend on the images");
}

}  // namespace prune::onnx
