#pragma once
// Ridge regression toward a prior weight W0, so that dead channels and few samples are harmless.

#include "reconstruct/linear_algebra.h"
#include "reconstruct/samples.h"

namespace prune {

/// Relative to the mean variance of the inputs.
constexpr double kDefaultRidge = 1e-3;

/// Solves (G + λI) W = B + λ W0, given the factor of G + λI.
FloatMatrix ridge_solve(const Cholesky& factor, Matrix xy, const FloatMatrix& prior);

Affine refit(const Moments& moments, const FloatMatrix& prior, double relative_ridge);

/// The α for which X αW0 varies as much as Y does, or 1 if either does not vary. The α of least
/// squares is smaller, and would leave a classifier unsure.
double matching_multiple(const Samples& samples, const FloatMatrix& weight);

/// `refit` without forming G, for more columns than rows: W = W0 + Xᵀ(XXᵀ + λI)⁻¹(Y - X W0).
class DualRefit {
 public:
  DualRefit(Samples samples, const FloatMatrix& prior);

  Affine solve(double relative_ridge) const;
  const FloatMatrix& centred_x() const { return x_; }
  const std::vector<double>& x_mean() const { return x_mean_; }
  const std::vector<double>& y_mean() const { return y_mean_; }

 private:
  const FloatMatrix& prior_;
  FloatMatrix x_;
  std::vector<double> x_mean_;
  std::vector<double> y_mean_;
  Matrix kernel_;
  Matrix residual_;
};

}  // namespace prune
