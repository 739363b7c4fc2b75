#include "reconstruct/linear_algebra.h"

#include <cblas.h>
#include <lapacke.h>

#include <atomic>
#include <cmath>

namespace prune {
namespace {

std::atomic<double> flops = 0;

template <class T, class Gemm>
void call_gemm(Gemm gemm, BasicMatrix<T>& result, T factor, const BasicMatrix<T>& a,
               const BasicMatrix<T>& b, Transpose transpose) {
  const bool left = transpose == Transpose::left;
  const bool right = transpose == Transpose::right;
  const int inner = left ? a.rows() : a.columns();
  if (inner != (right ? b.columns() : b.rows()) ||
      result.rows() != (left ? a.columns() : a.rows()) ||
      result.columns() != (right ? b.rows() : b.columns())) {
    throw std::logic_error("matrices of these shapes cannot be multiplied");
  }
  if (result.empty() || inner == 0) return;
  flops += 2.0 * result.rows() * result.columns() * inner;
  gemm(CblasRowMajor, left ? CblasTrans : CblasNoTrans, right ? CblasTrans : CblasNoTrans,
       result.rows(), result.columns(), inner, factor, a.row(0), a.columns(), b.row(0), b.columns(),
       1, result.row(0), result.columns());
}

void mirror_lower_triangle(Matrix& a) {
  constexpr int kTile = 16;
#pragma omp parallel for schedule(static, 1) if (a.rows() > 16 * kTile)
  for (int top = 0; top < a.rows(); top += kTile) {
    for (int j = top; j < a.rows(); ++j) {
      for (int i = top; i < std::min(top + kTile, j); ++i) a(i, j) = a(j, i);
    }
  }
}

Matrix solve_triangle(const Matrix& lower, CBLAS_TRANSPOSE transpose, Matrix b) {
  if (b.empty()) return b;
  flops += 1.0 * b.rows() * b.rows() * b.columns();
  cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, transpose, CblasNonUnit, b.rows(), b.columns(),
              1, lower.row(0), lower.columns(), b.row(0), b.columns());
  return b;
}

/// Ascending eigenvalues. With job 'V', `a` is left with the eigenvectors as rows.
std::vector<double> decompose(Matrix& a, char job) {
  std::vector<double> values(a.rows());
  flops += (job == 'V' ? 4 : 4.0 / 3) * std::pow(a.rows(), 3);
  if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, job, 'U', a.rows(), a.row(0), a.rows(), values.data()) !=
      0) {
    throw std::runtime_error("an eigendecomposition failed: the activations are not finite");
  }
  return values;
}

}  // namespace

void add_product(Matrix& result, double factor, const Matrix& a, const Matrix& b,
                 Transpose transpose) {
  call_gemm(cblas_dgemm, result, factor, a, b, transpose);
}

void add_product(FloatMatrix& result, float factor, const FloatMatrix& a, const FloatMatrix& b,
                 Transpose transpose) {
  call_gemm(cblas_sgemm, result, factor, a, b, transpose);
}

double linear_algebra_flops() { return flops; }

Matrix gram(const FloatMatrix& a) {
  const int d = a.columns();
  FloatMatrix lower(d, d);
  flops += 1.0 * a.rows() * d * d;
  if (!a.empty())
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, d, a.rows(), 1, a.row(0), d, 0, lower.row(0),
                d);
  Matrix result(lower);
  mirror_lower_triangle(result);
  return result;
}

Matrix scatter(const Matrix& a) {
  const int n = a.rows();
  Matrix result(n, n);
  flops += 1.0 * n * n * a.columns();
  if (!a.empty())
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, n, a.columns(), 1, a.row(0), a.columns(),
                0, result.row(0), n);
  mirror_lower_triangle(result);
  return result;
}

void subtract_gram(Matrix& symmetric, const Matrix& a) {
  if (a.empty()) return;
  const int n = a.columns();
  flops += 1.0 * n * n * a.rows();
  cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, n, a.rows(), -1, a.row(0), n, 1,
              symmetric.row(0), n);
  mirror_lower_triangle(symmetric);
}

double ridge_scale(const Matrix& a) { return a.trace() > 0 ? a.trace() / a.rows() : 1; }

// LAPACK is called column-major, where its upper triangle is our lower: that saves a transposed
// copy.
Cholesky::Cholesky(const Matrix& a, double relative_ridge) {
  const int n = a.rows();
  const double scale = ridge_scale(a);
  for (double relative = relative_ridge; relative < 1e6 && std::isfinite(scale);
       relative = std::max(10 * relative, 1e-12)) {
    ridge_ = relative * scale;
    lower_ = Matrix(n, n);
    lower_.for_each_row([&](int i) {
      std::copy_n(a.row(i), i + 1, lower_.row(i));
      lower_(i, i) += ridge_;
    });
    flops += std::pow(n, 3) / 3;
    if (LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'U', n, lower_.row(0), std::max(n, 1)) == 0) return;
  }
  throw std::runtime_error("a Cholesky factorisation failed: the activations are not finite");
}

Matrix Cholesky::solve_lower(Matrix b) const {
  return solve_triangle(lower_, CblasNoTrans, std::move(b));
}

Matrix Cholesky::solve_upper(Matrix b) const {
  return solve_triangle(lower_, CblasTrans, std::move(b));
}

Matrix Cholesky::inverse() && {
  flops += 2 * std::pow(lower_.rows(), 3) / 3;
  LAPACKE_dpotri(LAPACK_COL_MAJOR, 'U', lower_.rows(), lower_.row(0), std::max(lower_.rows(), 1));
  mirror_lower_triangle(lower_);
  return std::move(lower_);
}

// By Gaussian elimination in place: these blocks are too small for LAPACK to pay.
double inverse_quadratic_form(Matrix h, Matrix w) {
  double sum = 0;
  for (int k = 0; k < h.rows(); ++k) {
    const double pivot = std::max(h(k, k), 1e-300);
    for (int j = 0; j < w.columns(); ++j) sum += w(k, j) * w(k, j) / pivot;
    for (int i = k + 1; i < h.rows(); ++i) {
      const double factor = h(i, k) / pivot;
      for (int j = k; j < h.rows(); ++j) h(i, j) -= factor * h(k, j);
      for (int j = 0; j < w.columns(); ++j) w(i, j) -= factor * w(k, j);
    }
  }
  return sum;
}

std::vector<double> eigenvalues(Matrix a) {
  std::vector<double> values = decompose(a, 'N');
  std::reverse(values.begin(), values.end());
  for (double& value : values) value = std::max(value, 0.0);
  return values;
}

Matrix leading_eigenvectors(Matrix a, int count) {
  decompose(a, 'V');
  const int n = a.rows();
  Matrix vectors(count, n);
  for (int i = 0; i < std::min(count, n); ++i) std::copy_n(a.row(n - 1 - i), n, vectors.row(i));
  return vectors.transposed();
}

}  // namespace prune
