#pragma once
// The BLAS and LAPACK calls that the mathematics needs.

#include "reconstruct/matrix.h"

namespace prune {

/// The operations of the products and factorisations that this process has asked for so far.
double linear_algebra_flops();

enum class Transpose { none, left, right };

/// result = factor · a·b + result, with one side transposed on request.
void add_product(Matrix& result, double factor, const Matrix& a, const Matrix& b,
                 Transpose transpose = Transpose::none);
void add_product(FloatMatrix& result, float factor, const FloatMatrix& a, const FloatMatrix& b,
                 Transpose transpose = Transpose::none);

template <class T>
BasicMatrix<T> product(const BasicMatrix<T>& a, const BasicMatrix<T>& b,
                       Transpose transpose = Transpose::none) {
  BasicMatrix<T> result(transpose == Transpose::left ? a.columns() : a.rows(),
                        transpose == Transpose::right ? b.rows() : b.columns());
  add_product(result, 1, a, b, transpose);
  return result;
}

/// aᵀa, at half the cost of the general product.
Matrix gram(const FloatMatrix& a);
/// a aᵀ, likewise.
Matrix scatter(const Matrix& a);
/// symmetric -= aᵀa, likewise.
void subtract_gram(Matrix& symmetric, const Matrix& a);

/// L Lᵀ = A + λI, for a symmetric A with no negative eigenvalues beyond rounding.
class Cholesky {
 public:
  /// λ is `relative_ridge` times A's mean diagonal, raised if rounding left A indefinite.
  Cholesky(const Matrix& a, double relative_ridge);

  double ridge() const { return ridge_; }
  const Matrix& lower() const { return lower_; }
  Matrix solve(Matrix b) const { return solve_upper(solve_lower(std::move(b))); }
  Matrix solve_lower(Matrix b) const;  ///< L⁻¹ b
  Matrix solve_upper(Matrix b) const;  ///< L⁻ᵀ b
  Matrix inverse() &&;

 private:
  Matrix lower_;
  double ridge_ = 0;
};

/// tr(Wᵀ H⁻¹ W), for a small positive definite H.
double inverse_quadratic_form(Matrix h, Matrix w);

/// A symmetric matrix's eigenvalues, largest first and none below zero.
std::vector<double> eigenvalues(Matrix a);

/// The `count` leading eigenvectors as columns. Columns past the matrix's size are zero.
Matrix leading_eigenvectors(Matrix a, int count);

/// What a relative ridge is relative to: the mean diagonal, or 1 if that is zero.
double ridge_scale(const Matrix& a);

}  // namespace prune
