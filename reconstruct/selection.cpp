#include "reconstruct/selection.h"

#include <cmath>
#include <numeric>

#include "reconstruct/indices.h"
#include "reconstruct/least_squares.h"

namespace prune {
namespace {

/// One reader's least-squares fit on the inputs that remain: H = (G + λI)⁻¹ and its weight W.
class RemainingFit {
 public:
  explicit RemainingFit(const Reader& reader) : weight_(reader.weight), columns_(reader.columns) {
    Cholesky factor(*reader.xx, kDefaultRidge);
    rebates_ = reader.rebates(factor.ridge());
    inverse_ = std::move(factor).inverse();
  }

  int inputs() const { return weight_.rows(); }

  /// tr(W_jᵀ H_jj⁻¹ W_j) - λ‖W0_j‖²
  double cost(int channel) const {
    const std::vector<int>& at = columns_[channel];
    return std::max(0.0, inverse_quadratic_form(inverse_.block(at, at), weight_.rows_at(at)) -
                             rebates_[channel]);
  }

  /// Enough to score and drop just these channels.
  RemainingFit only(std::span<const int> channels) const {
    return restricted(inputs_of(columns_, channels));
  }

  /// Refits without these channels, by the Schur complement.
  void drop(std::span<const int> channels) {
    const std::vector<int> gone = inputs_of(columns_, channels);
    const std::vector<int> staying = other_indices(gone, inputs());
    const Cholesky factor(inverse_.block(gone, gone), 0);
    const Matrix coupling = factor.solve_lower(inverse_.block(gone, staying));
    const Matrix lost = factor.solve_lower(weight_.rows_at(gone));
    *this = restricted(staying);
    subtract_gram(inverse_, coupling);
    add_product(weight_, -1, coupling, lost, Transpose::left);
  }

 private:
  RemainingFit() = default;

  RemainingFit restricted(const std::vector<int>& kept) const {
    RemainingFit part;
    part.inverse_ = inverse_.block(kept, kept);
    part.weight_ = weight_.rows_at(kept);
    part.rebates_ = rebates_;
    part.columns_ = renumbered(columns_, kept, inputs());
    return part;
  }

  Matrix inverse_;
  Matrix weight_;
  ChannelInputs columns_;
  std::vector<double> rebates_;
};

/// Drops every channel in turn. The large matrices are downdated once a batch; within it the
/// candidates are scored again after each drop, since two duplicates each look free.
class Elimination {
 public:
  explicit Elimination(const SelectionProblem& problem)
      : problem_(problem), sums_(problem.readers.size()) {
    for (const Reader& reader : problem.readers) {
      fits_.emplace_back(reader);
      inputs_.push_back(fits_.back().inputs());
    }
    ranking_.errors.push_back(0);
  }

  Ranking run(std::vector<int> alive, bool greedy) && {
    while (!alive.empty()) {
      const int size = static_cast<int>(alive.size());
      const int batch = std::clamp(size / 8, 1, std::max(16, problem_.channels() / 32));
      if (greedy) alive = by_cost(fits_, alive);
      const std::vector<int> dropped =
          drop_batch({alive.begin(), alive.begin() + (greedy ? std::min(2 * batch, size) : batch)},
                     batch, greedy);
      for (RemainingFit& fit : fits_) fit.drop(dropped);
      for (const int channel : dropped) std::erase(alive, channel);
    }
    std::reverse(ranking_.errors.begin(), ranking_.errors.end());
    return std::move(ranking_);
  }

 private:
  std::vector<int> by_cost(const std::vector<RemainingFit>& fits,
                           const std::vector<int>& channels) const {
    return sorted_by(channels, [&](int channel) {
      double cost = problem_.separate_costs[channel];
      for (const RemainingFit& fit : fits) cost += fit.cost(channel);
      return cost;
    });
  }

  std::vector<int> drop_batch(std::vector<int> candidates, int count, bool greedy) {
    std::vector<RemainingFit> fits;
    fits.reserve(fits_.size());
    for (const RemainingFit& fit : fits_) fits.push_back(fit.only(candidates));
    std::vector<int> dropped;
    while (std::ssize(dropped) < count) {
      if (greedy) candidates = by_cost(fits, candidates);
      dropped.push_back(candidates.front());
      candidates.erase(candidates.begin());
      record(fits, dropped.back());
      for (RemainingFit& fit : fits) fit.drop({&dropped.back(), 1});
    }
    return dropped;
  }

  void record(const std::vector<RemainingFit>& fits, int channel) {
    double error = separate_sum_ += problem_.separate_costs[channel];
    for (size_t i = 0; i < fits.size(); ++i) {
      sums_[i] += fits[i].cost(channel);
      inputs_[i] -= static_cast<int>(problem_.readers[i].columns[channel].size());
      // A fit of p inputs to N rows does (N + p) / (N - p) times worse on new rows than on its own.
      const double share =
          std::min(0.5, inputs_[i] / static_cast<double>(problem_.readers[i].rows));
      error += sums_[i] * (1 + share) / (1 - share);
    }
    ranking_.order.push_back(channel);
    ranking_.errors.push_back(std::max(error, ranking_.errors.back()));
  }

  const SelectionProblem& problem_;
  std::vector<RemainingFit> fits_;
  std::vector<double> sums_;
  std::vector<int> inputs_;
  double separate_sum_ = 0;
  Ranking ranking_;
};

}  // namespace

std::vector<int> Ranking::kept(int width) const {
  std::vector<int> channels(order.end() - width, order.end());
  std::sort(channels.begin(), channels.end());
  return channels;
}

Ranking rank_greedily(const SelectionProblem& problem) {
  return Elimination(problem).run(ascending_order(problem.separate_costs), true);
}

Ranking rank_in_order(const SelectionProblem& problem, const std::vector<int>& order) {
  return Elimination(problem).run(order, false);
}

std::vector<int> ascending_order(const std::vector<double>& scores) {
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return scores[a] < scores[b]; });
  return order;
}

std::vector<double> Reader::rebates(double ridge) const {
  std::vector<double> all;
  all.reserve(columns.size());
  for (const auto& at : columns) all.push_back(ridge * weight.rows_at(at).squared_norm());
  return all;
}

std::vector<int> sorted_by(const std::vector<int>& channels,
                           const std::function<double(int)>& score) {
  std::vector<double> scores(channels.size());
#pragma omp parallel for if (channels.size() > 8)
  for (size_t i = 0; i < channels.size(); ++i) scores[i] = score(channels[i]);
  std::vector<int> sorted = ascending_order(scores);
  for (int& index : sorted) index = channels[index];
  return sorted;
}

}  // namespace prune
