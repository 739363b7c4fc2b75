#pragma once

#include <optional>

#include "reconstruct/linear_algebra.h"

namespace prune {

/// What an error e in a layer's outputs costs: e F eᵀ = ‖e L‖², where F = L Lᵀ.
class Metric {
 public:
  /// F = I
  Metric() = default;
  /// Damped, so that directions which the samples missed are not taken to be free.
  explicit Metric(Matrix fisher)
      : fisher_(std::move(fisher)), factor_(Cholesky(fisher_, kDamping)) {}

  /// Empty for the identity.
  const Matrix& fisher() const { return fisher_; }

  /// The metric on some of the outputs.
  Metric restricted(std::span<const int> outputs) const {
    return factor_ ? Metric(fisher_.block(outputs, outputs)) : Metric();
  }

  /// rows · L
  template <class T>
  BasicMatrix<T> weigh(BasicMatrix<T> rows) const {
    return factor_ ? product(rows, BasicMatrix<T>(factor_->lower())) : std::move(rows);
  }

  /// Lᵀ C L, for a symmetric C.
  Matrix weigh_covariance(Matrix covariance) const {
    return weigh(weigh(std::move(covariance)).transposed());
  }

  /// L · columns
  Matrix lift(Matrix columns) const {
    return factor_ ? product(factor_->lower(), columns) : std::move(columns);
  }

  /// L⁻ᵀ · columns
  Matrix unweigh(Matrix columns) const {
    return factor_ ? factor_->solve_upper(std::move(columns)) : std::move(columns);
  }

 private:
  static constexpr double kDamping = 0.2;

  Matrix fisher_;
  std::optional<Cholesky> factor_;
};

}  // namespace prune
