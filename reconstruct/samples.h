#pragma once
// A layer's data. A row of X is the input patch at one position, and that row of Y the output
// wanted.

#include "reconstruct/matrix.h"

namespace prune {

struct Samples {
  FloatMatrix x;
  FloatMatrix y;
};

/// Means and covariances: all that least squares needs of any number of rows.
struct Moments {
  int64_t count = 0;
  std::vector<double> x_mean;
  std::vector<double> y_mean;
  Matrix xx;
  Matrix xy;
};

/// y = x·weight + bias
struct Affine {
  FloatMatrix weight;
  std::vector<float> bias;
};

/// Subtracts each column's mean, and returns the means.
std::vector<double> centre_columns(FloatMatrix& rows);

/// The covariance of two sets of rows, of which at least one is centred.
Matrix covariance(const FloatMatrix& x, const FloatMatrix& y);
Matrix covariance(const FloatMatrix& centred);

/// The map with this weight that takes the mean of x to the mean of y.
Affine through_means(FloatMatrix weight, std::span<const double> x_mean,
                     std::span<const double> y_mean);

FloatMatrix predict(const Affine& map, const FloatMatrix& x);

/// Squared error over the squared size of `wanted`; both after a ReLU if `rectified`.
double relative_squared_error(const FloatMatrix& predicted, const FloatMatrix& wanted,
                              bool rectified);

}  // namespace prune
