#include "reconstruct/least_squares.h"

#include <cmath>

namespace prune {

FloatMatrix ridge_solve(const Cholesky& factor, Matrix xy, const FloatMatrix& prior) {
  xy.add(Matrix(prior), factor.ridge());
  return FloatMatrix(factor.solve(std::move(xy)));
}

Affine refit(const Moments& moments, const FloatMatrix& prior, double relative_ridge) {
  return through_means(ridge_solve(Cholesky(moments.xx, relative_ridge), moments.xy, prior),
                       moments.x_mean, moments.y_mean);
}

double matching_multiple(const Samples& samples, const FloatMatrix& weight) {
  FloatMatrix given = product(samples.x, weight);
  FloatMatrix wanted = samples.y;
  centre_columns(given);
  centre_columns(wanted);
  const double ratio = wanted.squared_norm() / given.squared_norm();
  return std::isnormal(ratio) ? std::sqrt(ratio) : 1;
}

DualRefit::DualRefit(Samples samples, const FloatMatrix& prior)
    : prior_(prior),
      x_(std::move(samples.x)),
      x_mean_(centre_columns(x_)),
      y_mean_(centre_columns(samples.y)),
      kernel_(product(x_, x_, Transpose::right)) {
  add_product(samples.y, -1, x_, prior);
  residual_ = Matrix(samples.y);
}

Affine DualRefit::solve(double relative_ridge) const {
  // XXᵀ and XᵀX have one trace, spread over different numbers of entries.
  const Cholesky factor(kernel_, relative_ridge * x_.rows() / x_.columns());
  FloatMatrix weight = prior_;
  add_product(weight, 1, x_, FloatMatrix(factor.solve(residual_)), Transpose::left);
  return through_means(std::move(weight), x_mean_, y_mean_);
}

}  // namespace prune
