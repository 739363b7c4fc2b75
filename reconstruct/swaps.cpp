// Local search on a selection, by the sweep operator. With the kept inputs S swept, the matrix
// G + λI holds -H on S, and on the others their covariance given S; the matrix (G + λI) W0 holds
// the refitted weight on S, and on the others their covariance with the residual. So one formula,
// tr(Wⱼᵀ |Gⱼⱼ|⁻¹ Wⱼ), is what dropping a kept channel costs and what adding another gains.
//
// A sweep changes a diagonal block by that block's own entries alone. So exchanges are tried on
// the small block of the channels near the edge, and only their outcome on the whole.

#include <algorithm>
#include <cmath>

#include "reconstruct/indices.h"
#include "reconstruct/least_squares.h"
#include "reconstruct/selection.h"

namespace prune {
namespace {

class SweptFit {
 public:
  /// With all inputs swept in but those of the `dropped` channels.
  SweptFit(const Reader& reader, const std::vector<int>& dropped) : columns_(reader.columns) {
    const Matrix& xx = *reader.xx;
    const double ridge = kDefaultRidge * ridge_scale(xx);
    rebates_ = reader.rebates(ridge);
    const auto ridged = [&](const std::vector<int>& at) {
      Matrix block = xx.block(at, at);
      for (int i = 0; i < block.rows(); ++i) block(i, i) += ridge;
      return block;
    };
    const std::vector<int> out = inputs_of(columns_, dropped);
    const std::vector<int> in = other_indices(out, xx.rows());
    Cholesky factor(ridged(in), 0);
    const Matrix coupling = factor.solve_lower(xx.block(in, out));
    const Matrix regression = factor.solve_upper(coupling);
    Matrix unexplained = ridged(out);
    subtract_gram(unexplained, coupling);
    Matrix inverse = std::move(factor).inverse();
    inverse.scale(-1);

    g_ = Matrix(xx.rows(), xx.rows());
    g_.set_block(in, in, inverse);
    g_.set_block(in, out, regression);
    g_.set_block(out, in, regression.transposed());
    g_.set_block(out, out, unexplained);
    Matrix refitted = reader.weight.rows_at(in);
    add_product(refitted, 1, regression, reader.weight.rows_at(out));
    w_ = Matrix(xx.rows(), refitted.columns());
    w_.set_rows(in, refitted);
    w_.set_rows(out, product(unexplained, reader.weight.rows_at(out)));
  }

  /// Enough to score and move just these channels.
  SweptFit(const SweptFit& whole, const std::vector<int>& channels) : rebates_(whole.rebates_) {
    const std::vector<int> at = inputs_of(whole.columns_, channels);
    g_ = whole.g_.block(at, at);
    w_ = whole.w_.rows_at(at);
    columns_ = renumbered(whole.columns_, at, whole.g_.rows());
  }

  double worth(int channel, bool kept) const {
    const std::vector<int>& at = columns_[channel];
    Matrix block = g_.block(at, at);
    if (kept) block.scale(-1);
    return inverse_quadratic_form(std::move(block), w_.rows_at(at)) - rebates_[channel];
  }

  /// Brings channels into the fit, or takes them out of it.
  void sweep(const std::vector<int>& channels, bool in) {
    const std::vector<int> at = inputs_of(columns_, channels);
    if (at.empty()) return;
    const double sign = in ? 1 : -1;
    Matrix block = g_.block(at, at);
    block.scale(sign);
    Cholesky factor(block, 0);
    const Matrix rows = factor.solve_lower(g_.rows_at(at));
    const Matrix weights = factor.solve_lower(w_.rows_at(at));
    add_product(g_, -sign, rows, rows, Transpose::left);
    add_product(w_, -sign, rows, weights, Transpose::left);
    const Matrix new_rows = factor.solve_upper(rows);
    g_.set_rows(at, new_rows);
    g_.set_block(other_indices({}, g_.rows()), at, new_rows.transposed());
    w_.set_rows(at, factor.solve_upper(weights));
    Matrix inverse = std::move(factor).inverse();
    inverse.scale(-sign);
    g_.set_block(at, at, inverse);
  }

 private:
  ChannelInputs columns_;
  std::vector<double> rebates_;  ///< The ridge's own share, which is no error of the layer's.
  Matrix g_;
  Matrix w_;
};

class Swapper {
 public:
  Swapper(const SelectionProblem& problem, const std::vector<int>& kept)
      : problem_(problem), kept_(kept), dropped_(other_indices(kept, problem.channels())) {
    for (const Reader& reader : problem.readers) fits_.emplace_back(reader, dropped_);
  }

  std::vector<int> run() && {
    constexpr int kMostRounds = 3;
    for (int round = 1; round <= kMostRounds; ++round) {
      Swapper edge = near_the_edge();
      edge.exchange();
      const std::vector<int> added = common(edge.kept_, dropped_);
      const std::vector<int> lost = common(edge.dropped_, kept_);
      if (added.empty()) break;
      if (round == kMostRounds) fits_.clear();  // Nothing more will be scored.
      move(added, true);
      move(lost, false);
    }
    std::sort(kept_.begin(), kept_.end());
    return std::move(kept_);
  }

 private:
  explicit Swapper(const SelectionProblem& problem) : problem_(problem) {}

  static bool is_among(int channel, const std::vector<int>& channels) {
    return std::find(channels.begin(), channels.end(), channel) != channels.end();
  }

  static std::vector<int> common(std::vector<int> channels, const std::vector<int>& others) {
    std::erase_if(channels, [&](int channel) { return !is_among(channel, others); });
    return channels;
  }

  /// The kept channels from the least worth up, or the others from the most down.
  std::vector<int> likeliest_to_move(bool kept) const {
    return sorted_by(kept ? kept_ : dropped_, [&](int channel) {
      double worth = problem_.separate_costs[channel];
      for (const SweptFit& fit : fits_) worth += fit.worth(channel, kept);
      return kept ? worth : -worth;
    });
  }

  Swapper near_the_edge() const {
    constexpr size_t kEachSide = 24;
    Swapper edge(problem_);
    std::vector<int> both;
    for (const bool kept : {true, false}) {
      std::vector<int>& side = kept ? edge.kept_ : edge.dropped_;
      side = likeliest_to_move(kept);
      side.resize(std::min(side.size(), kEachSide));
      both.insert(both.end(), side.begin(), side.end());
    }
    for (const SweptFit& fit : fits_) edge.fits_.emplace_back(fit, both);
    return edge;
  }

  /// Adds the most promising channel and drops the cheapest, until several in a row are themselves
  /// the cheapest.
  void exchange() {
    constexpr size_t kPatience = 8;
    std::vector<int> failed;
    for (int trial = 0; trial < 4 * problem_.channels() && failed.size() < kPatience; ++trial) {
      std::vector<int> untried = likeliest_to_move(false);
      std::erase_if(untried, [&](int channel) { return is_among(channel, failed); });
      if (untried.empty()) break;
      const int added = untried.front();
      move({added}, true);
      const int dropped = likeliest_to_move(true).front();
      move({dropped}, false);
      dropped == added ? failed.push_back(added) : failed.assign(1, dropped);
    }
  }

  void move(const std::vector<int>& channels, bool in) {
    for (const int channel : channels) {
      std::erase(in ? dropped_ : kept_, channel);
      (in ? kept_ : dropped_).push_back(channel);
    }
    for (SweptFit& fit : fits_) fit.sweep(channels, in);
  }

  const SelectionProblem& problem_;
  std::vector<int> kept_;
  std::vector<int> dropped_;
  std::vector<SweptFit> fits_;
};

}  // namespace

std::vector<int> improve_by_swaps(const SelectionProblem& problem, const std::vector<int>& kept) {
  return Swapper(problem, kept).run();
}

}  // namespace prune
