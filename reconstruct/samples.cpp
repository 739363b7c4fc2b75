#include "reconstruct/samples.h"

#include <limits>

#include "reconstruct/linear_algebra.h"

namespace prune {

std::vector<double> centre_columns(FloatMatrix& rows) {
  std::vector<double> mean(rows.columns());
  for (int i = 0; i < rows.rows(); ++i) {
    for (int j = 0; j < rows.columns(); ++j) mean[j] += rows(i, j);
  }
  for (double& sum : mean) sum /= std::max(rows.rows(), 1);
  const std::vector<float> shift(mean.begin(), mean.end());
  rows.for_each_row([&](int i) {
    for (int j = 0; j < rows.columns(); ++j) rows(i, j) -= shift[j];
  });
  return mean;
}

Matrix covariance(const FloatMatrix& x, const FloatMatrix& y) {
  Matrix result(product(x, y, Transpose::left));
  result.scale(1.0 / std::max(x.rows(), 1));
  return result;
}

Matrix covariance(const FloatMatrix& centred) {
  Matrix result = gram(centred);
  result.scale(1.0 / std::max(centred.rows(), 1));
  return result;
}

Affine through_means(FloatMatrix weight, std::span<const double> x_mean,
                     std::span<const double> y_mean) {
  std::vector<double> bias(y_mean.begin(), y_mean.end());
  for (int i = 0; i < weight.rows(); ++i) {
    for (int j = 0; j < weight.columns(); ++j) bias[j] -= x_mean[i] * weight(i, j);
  }
  return {std::move(weight), {bias.begin(), bias.end()}};
}

FloatMatrix predict(const Affine& map, const FloatMatrix& x) {
  FloatMatrix y(x.rows(), map.weight.columns());
  for (int i = 0; i < y.rows(); ++i) std::copy(map.bias.begin(), map.bias.end(), y.row(i));
  add_product(y, 1, x, map.weight);
  return y;
}

double relative_squared_error(const FloatMatrix& predicted, const FloatMatrix& wanted,
                              bool rectified) {
  const float floor = rectified ? 0 : std::numeric_limits<float>::lowest();
  double error = 0;
  double size = std::numeric_limits<float>::min();
  for (size_t i = 0; i < wanted.values().size(); ++i) {
    const double y = std::max(wanted.values()[i], floor);
    const double miss = y - std::max(predicted.values()[i], floor);
    error += miss * miss;
    size += y * y;
  }
  return error / size;
}

}  // namespace prune
