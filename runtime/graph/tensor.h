#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/shape.h"

namespace prune {

using Dims = std::vector<int64_t>;

int64_t element_count(const Dims& dims);
std::string to_string(const Shape& shape);
std::string to_string(const Dims& dims);

/// Row-major floats. Copies share storage until one is written, so copying a graph is cheap.
/// A tensor may have dimensions and no values: a model read without its weights.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Dims dims, float fill = 0);
  Tensor(Dims dims, std::vector<float> values);
  static Tensor without_values(Dims dims);

  const Dims& dims() const { return dims_; }
  int64_t size() const { return element_count(dims_); }
  bool has_values() const { return values_ != nullptr; }
  std::span<const float> values() const;
  std::span<float> mutable_values();
  const float* data() const { return values().data(); }

  /// The same values, shared, under other dimensions of the same size.
  Tensor reshaped(Dims dims) const;

  /// The slices at `indices` along `axis`; an index of -1 gives a slice of `fill`.
  Tensor gather(int axis, std::span<const int> indices, float fill = 0) const;

 private:
  Dims dims_;
  std::shared_ptr<std::vector<float>> values_;
};

bool all_finite(std::span<const float> values);

/// The largest difference, relative to the largest magnitude in `expected`. NaN gives infinity.
double relative_error(std::span<const float> actual, std::span<const float> expected);

Tensor transposed(const Tensor& matrix);

}  // namespace prune
