// Local search on a selection, by the sweep operator. With the kept inputs S swept, the matrix
// G + λI holds -H on S, and on the others their covariance given S; the matrix (G + λI) W0 holds
// the refitted weight on S, and on the others their covariance with the residual. So one formula,
// tr(Wⱼᵀ |Gⱼⱼ|⁻¹ Wⱼ), is what dropping a kept channel costs and what adding another gains.

#include <algorithm>
#include <cmath>

#include "reconstruct/least_squares.h"
#include "reconstruct/selection.h"

namespace prune {
namespace {

class SweptFit {
 public:
  explicit SweptFit(const Reader& reader)
      : reader_(reader),
        g_(*reader.xx),
        ridge_(kDefaultRidge * (g_.trace() > 0 ? g_.trace() / g_.rows() : 1)) {
    for (int i = 0; i < g_.rows(); ++i) g_(i, i) += ridge_;
    w_ = product(g_, reader.weight);
  }

  double worth(int channel, bool kept) const {
    const std::vector<int>& at = reader_.columns[channel];
    Matrix block = g_.block(at, at);
    if (kept) block.scale(-1);
    return inverse_quadratic_form(std::move(block), w_.rows_at(at)) -
           ridge_ * reader_.weight.rows_at(at).squared_norm();
  }

  /// Brings inputs into the fit, or takes them out of it.
  void sweep(const std::vector<int>& at, bool in) {
    const double sign = in ? 1 : -1;
    Matrix block = g_.block(at, at);
    block.scale(sign);
    Cholesky factor(block, 0);
    const Matrix rows = factor.solve_lower(g_.rows_at(at));
    const Matrix weights = factor.solve_lower(w_.rows_at(at));
    add_product(g_, -sign, rows, rows, Transpose::left);
    add_product(w_, -sign, rows, weights, Transpose::left);
    const Matrix new_rows = factor.solve_upper(rows);
    const Matrix new_weights = factor.solve_upper(weights);
    const Matrix inverse = std::move(factor).inverse();
    for (int i = 0; i < new_rows.rows(); ++i) {
      for (int j = 0; j < g_.columns(); ++j) g_(j, at[i]) = g_(at[i], j) = new_rows(i, j);
      std::copy_n(new_weights.row(i), w_.columns(), w_.row(at[i]));
    }
    for (int i = 0; i < inverse.rows(); ++i) {
      for (int j = 0; j < inverse.rows(); ++j) g_(at[i], at[j]) = -sign * inverse(i, j);
    }
  }

  /// Sweeps in all inputs but those of the channels that are dropped.
  void start(const std::vector<bool>& kept) {
    std::vector<bool> dropped(g_.rows());
    for (size_t channel = 0; channel < kept.size(); ++channel) {
      for (const int input : reader_.columns[channel]) dropped[input] = !kept[channel];
    }
    std::vector<int> inputs;
    for (int input = 0; input < g_.rows(); ++input) {
      if (!dropped[input]) inputs.push_back(input);
    }
    sweep(inputs, true);
  }

  void move(int channel, bool in) { sweep(reader_.columns[channel], in); }

 private:
  const Reader& reader_;
  Matrix g_;
  double ridge_;
  Matrix w_;
};

class Swapper {
 public:
  Swapper(const SelectionProblem& problem, const std::vector<int>& channels)
      : problem_(problem), kept_(problem.channels()) {
    for (const int channel : channels) kept_[channel] = true;
    for (const Reader& reader : problem.readers) fits_.emplace_back(reader).start(kept_);
  }

  /// Adds the most promising channel and drops the cheapest, until several in a row are themselves
  /// the cheapest.
  std::vector<int> run() && {
    constexpr int kPatience = 8;
    std::vector<int> failed;
    for (int trial = 0; trial < problem_.channels() && std::ssize(failed) < kPatience; ++trial) {
      const int added = extreme(false, failed);
      if (added < 0) break;
      move(added);
      const int dropped = extreme(true, {});
      move(dropped);
      dropped == added ? failed.push_back(added) : failed.assign(1, dropped);
    }
    std::vector<int> channels;
    for (int channel = 0; channel < problem_.channels(); ++channel) {
      if (kept_[channel]) channels.push_back(channel);
    }
    return channels;
  }

 private:
  /// The kept channel of least worth, or the other channel of most; -1 if there is none.
  int extreme(bool kept, const std::vector<int>& excluded) const {
    std::vector<double> scores(problem_.channels(), INFINITY);
#pragma omp parallel for schedule(static, 4)
    for (int channel = 0; channel < problem_.channels(); ++channel) {
      if (kept_[channel] != kept || std::count(excluded.begin(), excluded.end(), channel) > 0)
        continue;
      double worth = problem_.separate_costs[channel];
      for (const SweptFit& fit : fits_) worth += fit.worth(channel, kept);
      scores[channel] = kept ? worth : -worth;
    }
    const auto best = std::min_element(scores.begin(), scores.end());
    return *best < INFINITY ? static_cast<int>(best - scores.begin()) : -1;
  }

  void move(int channel) {
    kept_[channel] = !kept_[channel];
    for (SweptFit& fit : fits_) fit.move(channel, kept_[channel]);
  }

  const SelectionProblem& problem_;
  std::vector<bool> kept_;
  std::vector<SweptFit> fits_;
};

}  // namespace

std::vector<int> improve_by_swaps(const SelectionProblem& problem, const std::vector<int>& kept) {
  return Swapper(problem, kept).run();
}

}  // namespace prune
