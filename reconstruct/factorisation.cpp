#include "reconstruct/factorisation.h"

#include <cmath>
#include <utility>

#include "reconstruct/indices.h"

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
Matrix project_rows(Matrix rows, const Matrix& vertical) {
  const int kw = rows.rows() / vertical.rows();
  const int columns = rows.columns();
  return product(vertical, std::move(rows).reshaped(vertical.rows(), kw * columns), Transpose::left)
      .reshaped(vertical.columns() * kw, columns);
}

/// (N·measured + n·Wᵀ diag(variances) W) / (N + n), for N rows and n outputs.
Matrix hedged(Matrix measured, int64_t rows, std::span<const double> variances,
              FloatMatrix weight) {
  for (int i = 0; i < weight.rows(); ++i) {
    const auto deviation = static_cast<float>(std::sqrt(std::max(variances[i], 0.0)));
    for (int j = 0; j < weight.columns(); ++j) weight(i, j) *= deviation;
  }
  const double share = weight.columns() / static_cast<double>(rows + weight.columns());
  measured.scale(1 - share);
  measured.add(gram(weight), share);
  return measured;
}

}  // namespace

SpatialFactoriser::SpatialFactoriser(const Matrix& xx, const FloatMatrix& weight, int kernel_width,
                                     const Metric& metric)
    : kernel_width_(kernel_width),
      metric_(metric),
      vertical_(vertical_covariance(xx, kernel_width), kWhiteningRidge),
      horizontal_(horizontal_covariance(xx, kernel_width, vertical_), kWhiteningRidge),
      whitened_(product(
          vertical_.lower(),
          Matrix(weight).reshaped(weight.rows() / kernel_width, kernel_width * weight.columns()),
          Transpose::left)),
      scatter_(scatter(whiten_right(whitened_))) {}

Matrix SpatialFactoriser::whiten_right(const Matrix& rows) const {
  const int n = rows.columns() / kernel_width_;
  const Matrix weighed = metric_.weigh(Matrix(rows).reshaped(rows.rows() * kernel_width_, n));
  Matrix both(rows.rows(), rows.columns());
  for (int i = 0; i < weighed.rows(); ++i) {
    for (int tap = 0; tap < kernel_width_; ++tap) {
      const double factor = horizontal_.lower()(i % kernel_width_, tap);
      for (int j = 0; j < n; ++j) both(i / kernel_width_, tap * n + j) += factor * weighed(i, j);
    }
  }
  return both;
}

FloatMatrix SpatialFactoriser::refit_vertical(const SpatialSplit& split, const FloatMatrix& xx,
                                              const FloatMatrix& weight) const {
  constexpr int kSteps = 3;
  const int rank = split.vertical.columns();
  const int width = kernel_width_ * weight.columns();
  const Cholesky right(scatter(whiten_right(Matrix(split.horizontal).reshaped(rank, width))), 1e-9);
  const auto precondition = [&](const FloatMatrix& residual) {
    return FloatMatrix(right.solve(vertical_.solve(Matrix(residual)).transposed()).transposed());
  };
  // What a change D in the whole weight is to V's normal equations: (G + λI) D F Hᵀ.
  const FloatMatrix weighed =
      FloatMatrix(metric_.lift(metric_.weigh(Matrix(split.horizontal)).transposed()).transposed())
          .reshaped(rank, width);
  const auto pull = [&](const FloatMatrix& change) {
    FloatMatrix spread = product(xx, change);
    spread.add(change, static_cast<float>(vertical_.ridge()));
    return product(std::move(spread).reshaped(split.vertical.rows(), width), weighed,
                   Transpose::right);
  };

  FloatMatrix vertical = split.vertical;
  FloatMatrix miss = weight;
  miss.add(merged(split), -1);
  FloatMatrix residual = pull(miss);
  FloatMatrix direction(vertical.rows(), rank);
  double last_size = 1;
  for (int step = 0; step < kSteps; ++step) {
    const FloatMatrix descent = precondition(residual);
    const double size = residual.dot(descent);
    direction.scale(static_cast<float>(size / std::exchange(last_size, size)));
    direction.add(descent);
    const FloatMatrix response = pull(merged(SpatialSplit{direction, split.horizontal}));
    const double curvature = direction.dot(response);
    if (!(size > 0 && curvature > 0)) break;
    vertical.add(direction, static_cast<float>(size / curvature));
    residual.add(response, static_cast<float>(-size / curvature));
  }
  return vertical;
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
  constexpr int kRowsAtOnce = 64;
  const int kw = x.columns() / vertical.rows();
  const int rank = vertical.columns();
  FloatMatrix result(x.rows(), kw * rank);
#pragma omp parallel for
  for (int begin = 0; begin < x.rows(); begin += kRowsAtOnce) {
    // A row for each column of each patch.
    FloatMatrix columns(std::min(kRowsAtOnce, x.rows() - begin) * kw, vertical.rows());
    for (int i = 0; i < columns.rows(); ++i) {
      const float* source = x.row(begin + i / kw) + i % kw;
      for (int64_t j = 0; j < columns.columns(); ++j) columns.row(i)[j] = source[j * kw];
    }
    const FloatMatrix projected = product(columns, vertical);
    for (int i = 0; i < columns.rows(); ++i) {
      float* target = result.row(begin + i / kw) + i % kw;
      for (int64_t j = 0; j < rank; ++j) target[j * kw] = projected.row(i)[j];
    }
  }
  return result;
}

Matrix output_covariance(const Matrix& xx, const FloatMatrix& weight) {
  const Matrix w(weight);
  return product(w, product(xx, w), Transpose::left);
}

Matrix hedged_output_covariance(const Matrix& xx, int64_t rows, const FloatMatrix& weight) {
  std::vector<double> variances(xx.rows());
  for (int i = 0; i < xx.rows(); ++i) variances[i] = xx(i, i);
  return hedged(output_covariance(xx, weight), rows, variances, weight);
}

Matrix hedged_output_covariance(const FloatMatrix& centred_rows, const FloatMatrix& weight) {
  const int rows = centred_rows.rows();
  std::vector<double> variances(centred_rows.columns());
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < centred_rows.columns(); ++i)
      variances[i] += std::pow(centred_rows(row, i), 2) / rows;
  }
  return hedged(covariance(product(centred_rows, weight)), rows, variances, weight);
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

SpatialSplit leading_part(const SpatialSplit& split, int rank) {
  const int kw = split.horizontal.rows() / split.vertical.columns();
  return {split.vertical.columns_at(other_indices({}, rank)),
          split.horizontal.row_range(0, rank * kw)};
}

ChannelSplit leading_part(const ChannelSplit& split, int rank) {
  return {split.thin.columns_at(other_indices({}, rank)), split.pointwise.row_range(0, rank)};
}

}  // namespace prune
