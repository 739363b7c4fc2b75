#include "reconstruct/factorisation.h"

#include <cmath>

namespace prune {
namespace {

constexpr double kWhiteningRidge = 1e-3;

std::vector<double> tail_sums(const std::vector<double>& values) {
  std::vector<double> sums(values.size() + 1);
  for (size_t i = values.size(); i-- > 0;) sums[i] = sums[i + 1] + values[i];
  return sums;
}

/// The covariance of one column of a patch, averaged over its kw columns.
Matrix vertical_covariance(const Matrix& xx, int kw) {
  Matrix a(xx.rows() / kw, xx.rows() / kw);
  for (int i = 0; i < xx.rows(); ++i) {
    for (int j = 0; j < a.columns(); ++j) a(i / kw, j) += xx(i, j * kw + i % kw) / kw;
  }
  return a;
}

/// The covariance between a patch's columns, with a mean diagonal of 1. It is measured after
/// whitening: the strong, smooth channels are kept anyway, and the error lies in the others.
Matrix horizontal_covariance(const Matrix& xx, int kw, Cholesky vertical) {
  const Matrix precision = std::move(vertical).inverse();
  Matrix k(kw, kw);
  for (int i = 0; i < xx.rows(); ++i) {
    for (int j = 0; j < precision.columns(); ++j) {
      for (int tap = 0; tap < kw; ++tap)
        k(i % kw, tap) += precision(i / kw, j) * xx(i, j * kw + tap);
    }
  }
  if (k.trace() > 0) k.scale(kw / k.trace());
  return k;
}

/// Applies V to a matrix with a row for each (channel, y, x), giving one for each (rank, x).
template <class T>
BasicMatrix<T> project_rows(BasicMatrix<T> rows, const BasicMatrix<T>& vertical) {
  const int kw = rows.rows() / vertical.rows();
  const int columns = rows.columns();
  return product(vertical, std::move(rows).reshaped(vertical.rows(), kw * columns), Transpose::left)
      .reshaped(vertical.columns() * kw, columns);
}

}  // namespace

SpatialFactoriser::SpatialFactoriser(const Matrix& xx, const FloatMatrix& weight, int kernel_width,
                                     const Metric& metric)
    : kernel_width_(kernel_width),
      vertical_(vertical_covariance(xx, kernel_width), kWhiteningRidge) {
  const int rows = weight.rows() / kernel_width;
  const int n = weight.columns();
  whitened_ =
      product(vertical_.lower(), Matrix(weight).reshaped(rows, kernel_width * n), Transpose::left);
  const Cholesky horizontal(horizontal_covariance(xx, kernel_width, vertical_), kWhiteningRidge);
  const Matrix weighed = metric.weigh(Matrix(whitened_).reshaped(weight.rows(), n));
  Matrix both(rows, kernel_width * n);
  for (int i = 0; i < weighed.rows(); ++i) {
    for (int tap = 0; tap < kernel_width; ++tap) {
      const double factor = horizontal.lower()(i % kernel_width, tap);
      for (int j = 0; j < n; ++j) both(i / kernel_width, tap * n + j) += factor * weighed(i, j);
    }
  }
  scatter_ = product(both, both, Transpose::right);
}

std::vector<double> SpatialFactoriser::error_curve() const {
  return tail_sums(eigenvalues(scatter_));
}

SpatialSplit SpatialFactoriser::split(int rank) const {
  const Matrix basis = leading_eigenvectors(scatter_, rank);
  return {FloatMatrix(vertical_.solve_upper(basis)),
          FloatMatrix(product(basis, whitened_, Transpose::left))
              .reshaped(rank * kernel_width_, whitened_.columns() / kernel_width_)};
}

FloatMatrix merged(const SpatialSplit& split) {
  const int rank = split.vertical.columns();
  const int kw = split.horizontal.rows() / rank;
  const int n = split.horizontal.columns();
  return product(split.vertical, FloatMatrix(split.horizontal).reshaped(rank, kw * n))
      .reshaped(split.vertical.rows() * kw, n);
}

Moments after_vertical(const Moments& moments, const FloatMatrix& vertical) {
  const Matrix v(vertical);
  return {moments.count, project_rows(Matrix(moments.xx.rows(), 1, moments.x_mean), v).release(),
          moments.y_mean, project_rows(project_rows(moments.xx, v).transposed(), v),
          project_rows(moments.xy, v)};
}

FloatMatrix after_vertical(const FloatMatrix& x, const FloatMatrix& vertical) {
  constexpr int kRowsAtOnce = 250;
  FloatMatrix result(x.rows(), x.columns() / vertical.rows() * vertical.columns());
  for (int begin = 0; begin < x.rows(); begin += kRowsAtOnce) {
    const FloatMatrix part =
        project_rows(x.row_range(begin, std::min(begin + kRowsAtOnce, x.rows())).transposed(),
                     vertical)
            .transposed();
    std::copy(part.values().begin(), part.values().end(), result.row(begin));
  }
  return result;
}

Matrix output_covariance(const Matrix& xx, const FloatMatrix& weight) {
  const Matrix w(weight);
  return product(w, product(xx, w), Transpose::left);
}

std::vector<double> channel_error_curve(const Matrix& output_covariance, const Metric& metric) {
  return tail_sums(eigenvalues(metric.weigh_covariance(output_covariance)));
}

ChannelSplit split_channels(const FloatMatrix& weight, const Matrix& output_covariance, int rank,
                            const Metric& metric) {
  const Matrix basis = leading_eigenvectors(metric.weigh_covariance(output_covariance), rank);
  Matrix down = metric.lift(basis);
  Matrix up = metric.unweigh(basis).transposed();
  // Rows of unit length in P leave the thin layer's outputs at the scale of the original's.
  for (int r = 0; r < rank; ++r) {
    const double length = std::sqrt(up.row_range(r, r + 1).squared_norm());
    for (int j = 0; j < up.columns() && length > 0; ++j) {
      up(r, j) /= length;
      down(j, r) *= length;
    }
  }
  return {product(weight, FloatMatrix(down)), FloatMatrix(up)};
}

FloatMatrix merged(const ChannelSplit& split) { return product(split.thin, split.pointwise); }

}  // namespace prune
