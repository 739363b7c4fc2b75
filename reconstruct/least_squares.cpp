#include "reconstruct/least_squares.h"

namespace prune {
namespace {

double ratio_or_one(double along, double squared) { return squared > 0 ? along / squared : 1; }

}  // namespace

FloatMatrix ridge_solve(const Cholesky& factor, Matrix xy, const FloatMatrix& prior) {
  xy.add(Matrix(prior), factor.ridge());
  return FloatMatrix(factor.solve(std::move(xy)));
}

Affine refit(const Moments& moments, const FloatMatrix& prior, double relative_ridge) {
  return through_means(ridge_solve(Cholesky(moments.xx, relative_ridge), moments.xy, prior),
                       moments.x_mean, moments.y_mean);
}

double best_multiple(const Moments& moments, const FloatMatrix& weight) {
  const Matrix w(weight);
  return ratio_or_one(w.dot(moments.xy), w.dot(product(moments.xx, w)));
}

double best_multiple(const Samples& samples, const FloatMatrix& weight) {
  FloatMatrix given = product(samples.x, weight);
  centre_columns(given);
  return ratio_or_one(given.dot(samples.y), given.squared_norm());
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
