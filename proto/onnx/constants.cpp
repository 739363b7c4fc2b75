#include "proto/onnx/constants.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "runtime/error.h"

namespace prune::onnx {
namespace {

/// Over all of a model's constants, so that a small file cannot ask for much memory.
constexpr int64_t kMaxComputedValues = int64_t{1} << 26;
constexpr size_t kMaxRank = 8;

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
    case TensorProto::BOOL:
      result.values = values_of<uint8_t, double>(tensor, tensor.int32_data());
      break;
    default: throw NotUnderstood("its weights are not 32-bit floats");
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
  if (type == TensorProto::BOOL) return value != 0 ? 1 : 0;
  const auto range = kIntegers.find(type);
  require(range != kIntegers.end(), "its weights are not 32-bit floats");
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
  const int result_type =
      type == "Equal" ? TensorProto::BOOL : inputs[type == "Where" ? 1 : 0].type;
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
  require(indices.dims.size() <= 1, "its indices are not a list");
  const Dims picked = indices.integers();
  Dims dims = data.dims;
  dims[axis] = std::ssize(picked);
  Constant result = tabulated(dims, data.type, [&](Dims index) {
    index[axis] = picked[index[axis]] + (picked[index[axis]] < 0 ? data.dims[axis] : 0);
    return element_at(data, index);
  });
  if (indices.dims.empty()) result.dims.erase(result.dims.begin() + axis);
  return result;
}

Constant sliced(Constant data, int axis, int64_t begin, int64_t end, int64_t step) {
  require(step != 0, "its step is 0");
  const int64_t extent = data.dims[axis];
  for (int64_t* index : {&begin, &end})
    *index = std::clamp<int64_t>(*index < 0 ? *index + extent : *index, step > 0 ? 0 : -1,
                                 step > 0 ? extent : extent - 1);
  if (extent > 0) begin = std::max<int64_t>(begin, 0);
  Dims dims = data.dims;
  dims[axis] = std::max<int64_t>((end - begin + step - (step > 0 ? 1 : -1)) / step, 0);
  return tabulated(dims, data.type, [&](Dims index) {
    index[axis] = begin + index[axis] * step;
    return element_at(data, index);
  });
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

bool only_reshapes(const std::string& type) {
  return type == "Reshape" || type == "Flatten" || type == "Squeeze" || type == "Unsqueeze";
}

Constants::Constants(const schema::GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializer()) stored_[tensor.name()] = &tensor;
}

void Constants::fold(const NodeProto& node) {
  std::optional<Constant> value;
  const std::string& name = node.output(0);
  if (node.op_type() == "Constant" && node.attribute_size() == 1 && node.attribute(0).has_t()) {
    stored_[name] = &node.attribute(0).t();
  } else if (node.op_type() == "Identity" && node.input_size() == 1 &&
             stored_.contains(node.input(0))) {
    stored_[name] = stored_[node.input(0)];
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
  if (stored_.contains(name)) return decoded(*stored_.at(name));
  const auto found = computed_.find(name);
  if (found == computed_.end() && base_ != nullptr) return base_->at(name);
  if (found == computed_.end() || !found->second)
    throw NotUnderstood(fmt::format("its input '{}' is not a plain constant", name));
  return *found->second;
}

Tensor Constants::weights(const std::string& name) {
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
  } else {
    const Constant value = at(name);
    require(value.type == TensorProto::FLOAT, "its weights are not 32-bit floats");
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
    const int axis = axis_among(integer_of(node, "axis", 1), dims.size());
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
  if (type == "Expand") return spread(broadcast(first.dims, inputs.back().integers()), first.type);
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
    return tabulated(first.integers(), fill.type, [&](const Dims&) { return fill.values[0]; });
  }
  if (type == "Mod" && integer_of(node, "fmod", 0) != 0)
    return elementwise("Fmod", std::move(inputs));
  if (type != "Slice") return elementwise(type, std::move(inputs));
  for (const SliceStep& step : slice_steps(node, first.dims.size()))
    first = sliced(std::move(first), step.axis, step.begin, step.end, step.step);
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
