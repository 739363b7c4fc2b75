// Minimises ½‖Y - Σ βᵢ Xᵢ W0ᵢ‖² + α‖β‖₁ over all samples at once, along a path of rising α.
#include <cmath>

#include "reconstruct/linear_algebra.h"
#include "reconstruct/selection.h"

namespace prune {
namespace {

constexpr int kPathSteps = 400;
constexpr double kSmallestPenalty = 1e-6;  // Of the penalty at which every channel has gone.
constexpr int kMaxSweeps = 100;
constexpr double kTolerance = 1e-5;

/// The covariances of the channels' contributions to the output. The last column is that of each
/// with the sum of them all, which is Y.
Matrix contribution_covariance(const SelectionProblem& problem) {
  const int c = problem.channels();
  Matrix q(c, c + 1);
  for (const Reader& reader : problem.readers) {
    const Matrix outer = product(reader.weight, reader.weight, Transpose::right);
    for (int i = 0; i < c; ++i) {
      for (const int row : reader.columns[i]) {
        for (int j = 0; j < c; ++j) {
          for (const int column : reader.columns[j])
            q(i, j) += (*reader.xx)(row, column) * outer(row, column);
        }
      }
    }
  }
  for (int i = 0; i < c; ++i) {
    q(i, i) += problem.separate_costs[i];
    for (int j = 0; j < c; ++j) q(i, c) += q(i, j);
  }
  return q;
}

/// Coordinate descent from the last solution. `slack` is the negative gradient of the squared
/// error.
void descend(const Matrix& q, double penalty, std::vector<double>& beta,
             std::vector<double>& slack) {
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    double largest_step = 0;
    for (int i = 0; i < q.rows(); ++i) {
      const double pull = slack[i] + q(i, i) * beta[i];
      const double next = std::abs(pull) > penalty && q(i, i) > 0
                              ? (pull - std::copysign(penalty, pull)) / q(i, i)
                              : 0;
      const double step = next - beta[i];
      if (step == 0) continue;
      for (int j = 0; j < q.rows(); ++j) slack[j] -= step * q(i, j);
      beta[i] = next;
      largest_step = std::max(largest_step, std::abs(step));
    }
    if (largest_step < kTolerance) return;
  }
}

}  // namespace

std::vector<int> lasso_order(const SelectionProblem& problem) {
  const Matrix q = contribution_covariance(problem);
  const int c = q.rows();
  double last_penalty = 0;
  for (int i = 0; i < c; ++i) last_penalty = std::max(last_penalty, std::abs(q(i, c)));
  std::vector<double> beta(c, 1);
  std::vector<double> slack(c);
  // The last step at which a channel is in the fit; its coefficient there breaks ties.
  std::vector<double> survival(c);
  for (int step = 1; step <= kPathSteps; ++step) {
    descend(q,
            last_penalty * std::pow(kSmallestPenalty, 1 - static_cast<double>(step) / kPathSteps),
            beta, slack);
    for (int i = 0; i < c; ++i) {
      if (beta[i] != 0) survival[i] = step + std::abs(beta[i]) / (1 + std::abs(beta[i]));
    }
  }
  return ascending_order(survival);
}

}  // namespace prune
