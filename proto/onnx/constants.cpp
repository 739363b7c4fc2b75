#include "proto/onnx/constants.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "proto/onnx/operands.h"
#include "proto/onnx/resizing.h"
#include "runtime/error.h"
#include "runtime/half.h"

namespace prune::onnx {
namespace {

int64_t count_of(const Dims& dims) {
  require(dims.size() <= kMaxRank &&
              std::all_of(dims.begin(), dims.end(),
                          [](int64_t dim) { return dim >= 0 && dim <= INT32_MAX; }) &&
              element_count(dims) <= INT32_MAX,
          "a constant of its has impossible dimensions");
  return element_count(dims);
}

template <class Stored, class Value, class Field>
std::vector<Value> values_of(const TensorProto& tensor, const Field& field) {
  const Dims dims(tensor.dims().begin(), tensor.dims().end());
  const std::string& raw = tensor.raw_data();
  const size_t count = count_of(dims);
  if (raw.empty() ? static_cast<size_t>(field.size()) != count
                  : raw.size() != count * sizeof(Stored))
    refuse("tensor '{}' does not hold the values of its shape {}", tensor.name(), to_string(dims));
  std::vector<Value> values(field.begin(), field.end());
  values.resize(count);
  for (size_t i = 0; i < count && !raw.empty(); ++i) {
    Stored value;
    std::memcpy(&value, &raw[i * sizeof value], sizeof value);
    values[i] = static_cast<Value>(value);
  }
  return values;
}

template <class Value>
std::vector<Value> halves_of(const TensorProto& tensor) {
  std::vector<Value> values = values_of<uint16_t, Value>(tensor, tensor.int32_data());
  for (Value& value : values) value = from_half(static_cast<uint16_t>(static_cast<int64_t>(value)));
  return values;
}

Constant decoded(const TensorProto& tensor) {
  Constant result{{tensor.dims().begin(), tensor.dims().end()}, {}, tensor.data_type()};
  switch (result.type) {
    case TensorProto::FLOAT:
      result.values = values_of<float, double>(tensor, tensor.float_data());
      break;
    case TensorProto::DOUBLE:
      result.values = values_of<double, double>(tensor, tensor.double_data());
      break;
    case TensorProto::INT64:
      result.values = values_of<int64_t, double>(tensor, tensor.int64_data());
      break;
    case TensorProto::INT32:
      result.values = values_of<int32_t, double>(tensor, tensor.int32_data());
      break;
    case TensorProto::FLOAT16: result.values = halves_of<double>(tensor); break;
    case TensorProto::INT8:
      result.values = values_of<int8_t, double>(tensor, tensor.int32_data());
      break;
    case TensorProto::UINT8:
    case TensorProto::BOOL:
      result.values = values_of<uint8_t, double>(tensor, tensor.int32_data());
      break;
    default: throw NotUnderstood("its weights are neither float nor float16");
  }
  return result;
}

Constant from_attribute(const schema::AttributeProto& attribute) {
  if (attribute.has_t()) return decoded(attribute.t());
  if (attribute.name() == "value_int") return {{}, {static_cast<double>(attribute.i())}};
  if (attribute.name() == "value_float") return {{}, {attribute.f()}, TensorProto::FLOAT};
  if (attribute.name() == "value_ints")
    return {{attribute.ints_size()}, {attribute.ints().begin(), attribute.ints().end()}};
  require(attribute.name() == "value_floats", "it is no numeric constant");
  return {{attribute.floats_size()},
          {attribute.floats().begin(), attribute.floats().end()},
          TensorProto::FLOAT};
}

/// `value` as a tensor of this type holds it. The specification leaves an integer's overflow open.
double as_type(double value, int type) {
  static const std::map<int, std::pair<double, double>> kIntegers{
      {TensorProto::INT8, {INT8_MIN, INT8_MAX}},    {TensorProto::UINT8, {0, UINT8_MAX}},
      {TensorProto::INT16, {INT16_MIN, INT16_MAX}}, {TensorProto::UINT16, {0, UINT16_MAX}},
      {TensorProto::INT32, {INT32_MIN, INT32_MAX}}, {TensorProto::UINT32, {0, UINT32_MAX}},
      {TensorProto::INT64, {-0x1p63, 0x1p63}},      {TensorProto::UINT64, {0, 0x1p64}}};
  if (type == TensorProto::DOUBLE) return value;
  if (type == TensorProto::FLOAT) return static_cast<float>(value);
  if (type == TensorProto::FLOAT16) return from_half(to_half(static_cast<float>(value)));
  if (type == TensorProto::BOOL) return value != 0 ? 1 : 0;
  const auto range = kIntegers.find(type);
  require(range != kIntegers.end(), "its weights are neither float nor float16");
  value = std::trunc(value);
  require(value >= range->second.first && value <= range->second.second,
          "a constant of its overflows");
  return value;
}

/// The tensor whose element at each index is value(index).
Constant tabulated(const Dims& dims, int type, const std::function<double(Dims)>& value) {
  require(count_of(dims) <= kMaxComputedValues, "it is too large to fold");
  Constant result{dims, std::vector<double>(count_of(dims)), type};
  Dims index(dims.size());
  for (double& element : result.values) {
    element = as_type(value(index), type);
    for (size_t axis = dims.size(); axis-- > 0;) {
      if (++index[axis] < dims[axis]) break;
      index[axis] = 0;
    }
  }
  return result;
}

/// Broadcasts as NumPy does.
double element_at(const Constant& tensor, const Dims& index) {
  require(index.size() >= tensor.dims.size(), "its ranks differ");
  int64_t offset = 0;
  for (size_t axis = 0; axis < tensor.dims.size(); ++axis) {
    const int64_t at = tensor.dims[axis] == 1 ? 0 : index[index.size() - tensor.dims.size() + axis];
    require(at >= 0 && at < tensor.dims[axis], "an index is out of range");
    offset = offset * tensor.dims[axis] + at;
  }
  return tensor.values[offset];
}

Dims broadcast(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(),
                 [](int64_t p, int64_t q) { return p == 1 ? q : p; });
  return a;
}

Constant elementwise(const std::string& type, std::vector<Constant> inputs) {
  struct Function {
    size_t operands;
    double (*value)(double, double, double);
  };
  static const std::map<std::string, Function> kFunctions{
      {"Add", {2, [](double a, double b, double) { return a + b; }}},
      {"Sub", {2, [](double a, double b, double) { return a - b; }}},
      {"Mul", {2, [](double a, double b, double) { return a * b; }}},
      {"Div", {2, [](double a, double b, double) { return a / b; }}},
      {"Mod", {2, [](double a, double b, double) { return a - b * std::floor(a / b); }}},
      {"Fmod", {2, [](double a, double b, double) { return std::fmod(a, b); }}},
      {"Pow", {2, [](double a, double b, double) { return std::pow(a, b); }}},
      {"Max", {2, [](double a, double b, double) { return std::max(a, b); }}},
      {"Min", {2, [](double a, double b, double) { return std::min(a, b); }}},
      {"Equal", {2, [](double a, double b, double) { return a == b ? 1.0 : 0.0; }}},
      {"Less", {2, [](double a, double b, double) { return a < b ? 1.0 : 0.0; }}},
      {"Greater", {2, [](double a, double b, double) { return a > b ? 1.0 : 0.0; }}},
      {"LessOrEqual", {2, [](double a, double b, double) { return a <= b ? 1.0 : 0.0; }}},
      {"GreaterOrEqual", {2, [](double a, double b, double) { return a >= b ? 1.0 : 0.0; }}},
      {"And", {2, [](double a, double b, double) { return a * b; }}},
      {"Or", {2, [](double a, double b, double) { return std::max(a, b); }}},
      {"Not", {1, [](double a, double, double) { return 1 - a; }}},
      {"Abs", {1, [](double a, double, double) { return std::abs(a); }}},
      {"Exp", {1, [](double a, double, double) { return std::exp(a); }}},
      {"Log", {1, [](double a, double, double) { return std::log(a); }}},
      {"Sin", {1, [](double a, double, double) { return std::sin(a); }}},
      {"Cos", {1, [](double a, double, double) { return std::cos(a); }}},
      {"Where", {3, [](double a, double b, double c) { return a != 0 ? b : c; }}},
      {"Neg", {1, [](double a, double, double) { return -a; }}},
      {"Sqrt", {1, [](double a, double, double) { return std::sqrt(a); }}},
      {"Reciprocal", {1, [](double a, double, double) { return 1 / a; }}},
      {"Floor", {1, [](double a, double, double) { return std::floor(a); }}},
      {"Ceil", {1, [](double a, double, double) { return std::ceil(a); }}}};
  if (inputs.size() == 1 && (type == "Max" || type == "Min")) return std::move(inputs[0]);
  require(kFunctions.contains(type) && inputs.size() == kFunctions.at(type).operands,
          "it cannot be folded");
  Dims dims;
  for (const Constant& input : inputs) dims = broadcast(dims, input.dims);
  const int result_type = type == "Equal" || type.starts_with("Less") || type.starts_with("Greater")
                              ? TensorProto::BOOL
                              : inputs[type == "Where" ? 1 : 0].type;
  return tabulated(dims, result_type, [&, value = kFunctions.at(type).value](const Dims& index) {
    const auto operand = [&](size_t i) {
      return i < inputs.size() ? element_at(inputs[i], index) : 0;
    };
    return value(operand(0), operand(1), operand(2));
  });
}

Constant concatenated(const std::vector<Constant>& parts, int axis) {
  Dims dims = parts[0].dims;
  dims[axis] = 0;
  for (const Constant& part : parts) {
    require(part.dims.size() == dims.size(), "its ranks differ");
    dims[axis] += part.dims[axis];
  }
  return tabulated(dims, parts[0].type, [&](Dims index) {
    auto part = parts.begin();
    while (index[axis] >= part->dims[axis]) index[axis] -= part++->dims[axis];
    return element_at(*part, index);
  });
}

Constant gathered(const Constant& data, const Constant& indices, int axis) {
  const Dims picked = indices.integers();
  Dims dims = data.dims;
  dims[axis] = std::ssize(picked);
  Constant result = tabulated(dims, data.type, [&](Dims index) {
    index[axis] = picked[index[axis]] + (picked[index[axis]] < 0 ? data.dims[axis] : 0);
    return element_at(data, index);
  });
  result.dims.insert(result.dims.erase(result.dims.begin() + axis), indices.dims.begin(),
                     indices.dims.end());
  return result;
}

Constant sliced(const Constant& data, int axis, int64_t begin, int64_t end, int64_t step) {
  const Dims indices = slice_indices(data.dims[axis], begin, end, step);
  return gathered(data, {{std::ssize(indices)}, {indices.begin(), indices.end()}}, axis);
}

Constant tiled(const Constant& data, const Dims& repeats) {
  require(repeats.size() == data.dims.size(), "its ranks differ");
  Dims dims = data.dims;
  for (size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis] = element_count({dims[axis], repeats[axis]});
  return tabulated(dims, data.type, [&](Dims index) {
    for (size_t axis = 0; axis < dims.size(); ++axis) index[axis] %= data.dims[axis];
    return element_at(data, index);
  });
}

Constant range(const std::vector<Constant>& inputs) {
  const auto is_single = [](const Constant& input) { return input.values.size() == 1; };
  require(inputs.size() == 3 && std::ranges::all_of(inputs, is_single), "it needs a single number");
  const double start = inputs[0].values[0];
  const double step = inputs[2].values[0];
  const double count = std::ceil((inputs[1].values[0] - start) / step);
  require(count <= kMaxComputedValues, "it is too large to fold");
  return tabulated({static_cast<int64_t>(std::max(count, 0.0))}, inputs[0].type,
                   [&](const Dims& index) { return start + step * static_cast<double>(index[0]); });
}

/// A constant that is repeated for each image of a symbolic batch is kept once.
Dims for_one_image(const Constant& extents) {
  Dims dims = extents.integers();
  std::ranges::replace(dims, kAnyBatch, 1);
  return dims;
}

Constant permuted(const Constant& data, Dims order) {
  for (size_t axis = data.dims.size(); order.size() < data.dims.size();)
    order.push_back(static_cast<int64_t>(--axis));
  Dims dims;
  for (int64_t& axis : order) dims.push_back(data.dims[axis = axis_among(axis, data.dims.size())]);
  return tabulated(dims, data.type, [&](const Dims& index) {
    Dims source(data.dims.size());
    for (size_t i = 0; i < order.size(); ++i) source[order[i]] = index[i];
    return element_at(data, source);
  });
}

bool widens(const NodeProto& node, const TensorProto& input) {
  return node.op_type() == "Cast" && input.data_type() == TensorProto::FLOAT16 &&
         integer_of(node, "to", 0) == TensorProto::FLOAT;
}

Constant shape_of(const NodeProto& node, const Dims& dims) {
  const auto bound = [&](const char* name, int64_t otherwise) {
    return std::clamp<int64_t>(integer_of(node, name, otherwise), INT32_MIN, INT32_MAX);
  };
  return sliced({{std::ssize(dims)}, {dims.begin(), dims.end()}}, 0, bound("start", 0),
                bound("end", INT32_MAX), 1);
}

}  // namespace

Dims Constant::integers() const {
  Dims result;
  for (const double value : values)
    result.push_back(std::isnan(value) ? 0
                                       : static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
  return result;
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw NotUnderstood(otherwise);
}

int axis_among(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "an axis is out of range");
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Dims slice_indices(int64_t extent, int64_t begin, int64_t end, int64_t step) {
  require(step != 0, "its step is 0");
  require(extent <= kMaxComputedValues, "it is too large to fold");
  for (int64_t* index : {&begin, &end})
    *index = std::clamp<int64_t>(*index < 0 ? *index + extent : *index, step > 0 ? 0 : -1,
                                 step > 0 ? extent : extent - 1);
  if (extent > 0) begin = std::max<int64_t>(begin, 0);
  Dims indices;
  for (int64_t i = begin; step > 0 ? i < end : i > end; i += step) indices.push_back(i);
  return indices;
}

bool only_reshapes(const std::string& type) {
  return type == "Reshape" || type == "Flatten" || type == "Squeeze" || type == "Unsqueeze";
}

Constants::Constants(const schema::GraphProto& graph, int opset) : opset_(opset) {
  for (const TensorProto& tensor : graph.initializer()) stored_[tensor.name()] = &tensor;
}

void Constants::fold(const NodeProto& node) {
  std::optional<Constant> value;
  const std::string& name = node.output(0);
  if (node.op_type() == "Constant" && node.attribute_size() == 1 && node.attribute(0).has_t()) {
    stored_[name] = &node.attribute(0).t();
  } else if (node.input_size() == 1 && stored_.contains(node.input(0)) &&
             (node.op_type() == "Identity" || widens(node, *stored_[node.input(0)]))) {
    stored_[name] = stored_[node.input(0)];
    if (node.op_type() == "Cast" || widened_.contains(node.input(0))) widened_.insert(name);
  } else if (computed_values_ < kMaxComputedValues) {
    try {
      value = compute(node);
      computed_values_ += std::ssize(value->values);
    } catch (const NotUnderstood&) {
      value.reset();
    }
  }
  for (const std::string& output : node.output()) computed_[output];
  computed_[name] = std::move(value);
}

void Constants::fold_shape(const NodeProto& node, const Dims& dims) {
  computed_[node.output(0)] = shape_of(node, dims);
}

Constant Constants::at(const std::string& name) const {
  if (stored_.contains(name)) {
    Constant value = decoded(*stored_.at(name));
    value.type = type_of(name);
    return value;
  }
  const auto found = computed_.find(name);
  if (found == computed_.end() && base_ != nullptr) return base_->at(name);
  if (found == computed_.end() || !found->second)
    throw NotUnderstood(fmt::format("its input '{}' is not a plain constant", name));
  return *found->second;
}

int Constants::type_of(const std::string& name) const {
  if (widened_.contains(name)) return TensorProto::FLOAT;
  return stored_.contains(name) ? stored_.at(name)->data_type() : at(name).type;
}

Tensor Constants::weights(const std::string& name) {
  const int type = type_of(name);
  require(type == TensorProto::FLOAT || type == TensorProto::FLOAT16,
          "its weights are neither float nor float16");
  return numbers(name);
}

Tensor Constants::transposed_weights(const std::string& name) {
  const Tensor matrix = weights(name);
  Tensor& transpose = transposes_[matrix.data()];
  return transpose.has_values() ? transpose : transpose = transposed(matrix);
}

Tensor Constants::numbers(const std::string& name) {
  const TensorProto* stored = stored_.contains(name) ? stored_.at(name) : nullptr;
  Tensor& tensor =
      weights_[stored != nullptr && !stored->name().empty() && stored_.contains(stored->name()) &&
                       stored_.at(stored->name()) == stored
                   ? stored->name()
                   : name];
  if (tensor.has_values()) return tensor;
  if (stored != nullptr && stored->data_type() == TensorProto::FLOAT) {
    std::vector<float> values = values_of<float, float>(*stored, stored->float_data());
    tensor = Tensor({stored->dims().begin(), stored->dims().end()}, std::move(values));
  } else if (stored != nullptr && stored->data_type() == TensorProto::FLOAT16) {
    tensor = Tensor({stored->dims().begin(), stored->dims().end()}, halves_of<float>(*stored));
  } else {
    const Constant value = at(name);
    tensor = Tensor(value.dims, {value.values.begin(), value.values.end()});
  }
  return tensor;
}

std::optional<Constant> Constants::input(const NodeProto& node, int index) const {
  if (index >= node.input_size() || node.input(index).empty()) return std::nullopt;
  return at(node.input(index));
}

Dims Constants::list(const NodeProto& node, const char* attribute, int index) const {
  const std::optional<Constant> given = input(node, index);
  return given ? given->integers() : integers_of(node, attribute);
}

Dims Constants::reshaped(const NodeProto& node, Dims dims) const {
  const int64_t count = element_count(dims);
  if (node.op_type() == "Flatten") {
    const int64_t given = integer_of(node, "axis", 1);
    const int64_t axis = given == std::ssize(dims) ? given : axis_among(given, dims.size());
    return {element_count({dims.begin(), dims.begin() + axis}),
            element_count({dims.begin() + axis, dims.end()})};
  }
  Dims given = list(node, "axes", 1);
  require(given.size() <= kMaxRank, "it has too many axes");
  if (node.op_type() == "Reshape") {
    require(node.input_size() == 2 && !node.input(1).empty(), "it has no shape");
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i] == 0 && i < dims.size() && integer_of(node, "allowzero", 0) == 0)
        given[i] = dims[i];
    }
    if (const auto open = std::find(given.begin(), given.end(), -1); open != given.end()) {
      *open = 1;
      *open = count / std::max<int64_t>(element_count(given), 1);
    }
    dims = given;
  } else if (node.op_type() == "Unsqueeze") {
    for (int64_t& axis : given) axis = axis_among(axis, dims.size() + given.size());
    std::sort(given.begin(), given.end());
    for (const int64_t axis : given)
      dims.insert(dims.begin() + std::min(axis, std::ssize(dims)), 1);
  } else {
    for (const int64_t axis : given) dims[axis_among(axis, dims.size())] = -1;
    std::erase(dims, given.empty() ? 1 : -1);
  }
  require(element_count(dims) == count &&
              std::all_of(dims.begin(), dims.end(), [](int64_t dim) { return dim >= 0; }),
          "its shape does not fit its input");
  return dims;
}

Constant Constants::compute(const NodeProto& node) {
  const std::string& type = node.op_type();
  require(is_standard_domain(node.domain()), "it cannot be folded");
  if (type == "Constant" && node.attribute_size() == 1) return from_attribute(node.attribute(0));
  std::vector<Constant> inputs;
  for (const std::string& name : node.input()) {
    if (!name.empty()) computed_values_ += std::ssize(inputs.emplace_back(at(name)).values);
    require(computed_values_ <= kMaxComputedValues, "it is too large to fold");
  }
  require(!inputs.empty(), "it cannot be folded");
  Constant& first = inputs[0];
  const auto own_axis = [&] { return axis_among(integer_of(node, "axis", 0), first.dims.size()); };
  const auto spread = [&](const Dims& dims, int to) {
    return tabulated(dims, to, [&](const Dims& index) { return element_at(first, index); });
  };
  if (type == "Identity") return first;
  if (type == "Shape") return shape_of(node, first.dims);
  if (type == "Cast") return spread(first.dims, static_cast<int>(integer_of(node, "to", 0)));
  if (type == "CastLike") return spread(first.dims, inputs.back().type);
  if (type == "Expand")
    return spread(broadcast(first.dims, for_one_image(inputs.back())), first.type);
  if (type == "Tile") return tiled(first, for_one_image(inputs.back()));
  if (type == "Range") return range(inputs);
  if (type == "Size") return {{}, {static_cast<double>(first.values.size())}};
  if (type == "Resize")
    return resized_constant(first, resizing_of(node, first.dims, *this, opset_));
  if (type == "Concat") return concatenated(inputs, own_axis());
  if (type == "Gather") return gathered(first, inputs.back(), own_axis());
  if (type == "Transpose") return permuted(first, integers_of(node, "perm"));
  if (only_reshapes(type)) return {reshaped(node, first.dims), first.values, first.type};
  if (type == "ReduceProd" && first.dims.size() == 1 &&
      integer_of(node, "noop_with_empty_axes", 0) == 0) {
    return {Dims(integer_of(node, "keepdims", 1) != 0 ? 1 : 0, 1),
            {std::accumulate(first.values.begin(), first.values.end(), 1.0, std::multiplies())},
            first.type};
  }
  if (type == "ConstantOfShape") {
    const Constant fill = node.attribute().empty() ? Constant{{}, {0}, TensorProto::FLOAT}
                                                   : from_attribute(node.attribute(0));
    require(fill.values.size() == 1, "it needs one value");
    return tabulated(for_one_image(first), fill.type, [&](const Dims&) { return fill.values[0]; });
  }
  if (type == "Mod" && integer_of(node, "fmod", 0) != 0)
    return elementwise("Fmod", std::move(inputs));
  if (type != "Slice") return elementwise(type, std::move(inputs));
  for (const SliceStep& step : slice_steps(node, first.dims.size()))
    first = sliced(first, step.axis, step.begin, step.end, step.step);
  return first;
}

std::vector<Constants::SliceStep> Constants::slice_steps(const NodeProto& node, size_t rank) const {
  const Dims begins = list(node, "starts", 1);
  const Dims ends = list(node, "ends", 2);
  const Dims axes = list(node, "axes", 3);
  const Dims steps = list(node, "steps", 4);
  require(ends.size() == begins.size() && begins.size() <= rank,
          "its starts and ends do not match");
  const auto small = [](int64_t index) {
    return static_cast<int>(std::clamp<int64_t>(index, -INT32_MAX, INT32_MAX));
  };
  std::vector<SliceStep> found;
  found.reserve(begins.size());
  for (size_t i = 0; i < begins.size(); ++i) {
    found.push_back({axis_among(i < axes.size() ? axes[i] : static_cast<int64_t>(i), rank),
                     small(begins[i]), small(ends[i]), small(i < steps.size() ? steps[i] : 1)});
  }
  return found;
}

}  // namespace prune::onnx
