#include "runtime/graph/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace prune {

int64_t element_count(const Dims& dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (__builtin_mul_overflow(count, dim, &count)) return std::numeric_limits<int64_t>::max();
  }
  return count;
}

std::string to_string(const Shape& shape) {
  return shape.known() ? to_string(Dims{shape.c, shape.h, shape.w}) : "?";
}

std::string to_string(const Dims& dims) { return fmt::format("{}", fmt::join(dims, "x")); }

Tensor::Tensor(Dims dims, float fill)
    : dims_(std::move(dims)), values_(std::make_shared<std::vector<float>>(size(), fill)) {}

Tensor::Tensor(Dims dims, std::vector<float> values)
    : dims_(std::move(dims)), values_(std::make_shared<std::vector<float>>(std::move(values))) {
  if (std::ssize(*values_) != size()) {
    throw std::logic_error(
        fmt::format("{} values for a tensor of {}", values_->size(), to_string(dims_)));
  }
}

Tensor Tensor::without_values(Dims dims) {
  Tensor tensor;
  tensor.dims_ = std::move(dims);
  return tensor;
}

std::span<const float> Tensor::values() const {
  if (!values_) throw std::logic_error("a tensor with no values was read");
  return *values_;
}

std::span<float> Tensor::mutable_values() {
  if (!values_) {
    values_ = std::make_shared<std::vector<float>>(size());
  } else if (values_.use_count() > 1) {
    values_ = std::make_shared<std::vector<float>>(*values_);
  }
  return *values_;
}

Tensor Tensor::reshaped(Dims dims) const {
  if (element_count(dims) != size())
    throw std::logic_error("a tensor was reshaped to another size");
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

Tensor Tensor::gather(int axis, std::span<const int> indices, float fill) const {
  Dims dims = dims_;
  dims[axis] = std::ssize(indices);
  if (!has_values()) return without_values(dims);

  const int64_t outer = element_count({dims_.begin(), dims_.begin() + axis});
  const int64_t inner = element_count({dims_.begin() + axis + 1, dims_.end()});
  Tensor result(dims, fill);
  float* target = result.mutable_values().data();
  for (int64_t slab = 0; slab < outer; ++slab) {
    for (const int index : indices) {
      if (index >= 0) std::copy_n(data() + (slab * dims_[axis] + index) * inner, inner, target);
      target += inner;
    }
  }
  return result;
}

bool all_finite(std::span<const float> values) {
  return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size() || !all_finite(actual) || !all_finite(expected)) {
    return std::numeric_limits<double>::infinity();
  }
  double difference = 0;
  double magnitude = std::numeric_limits<float>::min();
  for (size_t i = 0; i < actual.size(); ++i) {
    difference = std::max(difference, std::abs(double{actual[i]} - expected[i]));
    magnitude = std::max(magnitude, std::abs(double{expected[i]}));
  }
  return difference / magnitude;
}

Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.dims()[0];
  const int64_t columns = matrix.dims()[1];
  Tensor result({columns, rows});
  const std::span<float> values = result.mutable_values();
  for (int64_t i = 0; i < matrix.size(); ++i)
    values[i] = matrix.data()[i % rows * columns + i / rows];
  return result;
}

}  // namespace prune
