#pragma once
// Data with known answers, and plain loops to check the BLAS-based code against.

#include "reconstruct/linear_algebra.h"
#include "reconstruct/samples.h"
#include "runtime/random.h"

namespace prune::testing {

inline FloatMatrix random_matrix(int rows, int columns, uint64_t seed) {
  FloatMatrix matrix(rows, columns);
  Random(seed).fill(matrix.values());
  return matrix;
}

inline Moments moments_of(Samples samples) {
  // A braced list is evaluated in order, so the rows are centred before they are multiplied.
  return {samples.x.rows(), centre_columns(samples.x), centre_columns(samples.y),
          covariance(samples.x), covariance(samples.x, samples.y)};
}

/// Rows whose columns are correlated and have a mean, as activations do.
inline FloatMatrix correlated_rows(int rows, int columns, uint64_t seed) {
  FloatMatrix x = random_matrix(rows, columns, seed);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) x(i, j) += 0.3F + (j > 0 ? 0.6F * x(i, j - 1) : 0);
  }
  return x;
}

inline Affine linear(FloatMatrix weight) {
  std::vector<float> bias(weight.columns());
  return {std::move(weight), std::move(bias)};
}

inline Samples samples_of(const Affine& map, FloatMatrix x) {
  FloatMatrix y(x.rows(), map.weight.columns());
  for (int i = 0; i < y.rows(); ++i) {
    for (int j = 0; j < y.columns(); ++j) {
      y(i, j) = map.bias[j];
      for (int k = 0; k < x.columns(); ++k) y(i, j) += x(i, k) * map.weight(k, j);
    }
  }
  return {std::move(x), std::move(y)};
}

/// For one row, summed over the outputs.
inline double mean_squared_error(const Affine& map, const Samples& samples) {
  FloatMatrix miss = samples_of(map, samples.x).y;
  miss.add(samples.y, -1);
  return miss.squared_norm() / miss.rows();
}

}  // namespace prune::testing
