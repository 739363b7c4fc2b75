#pragma once
// Which channels of a group to drop, and what that costs the layers that read them.

#include <functional>

#include "reconstruct/indices.h"
#include "reconstruct/matrix.h"

namespace prune {

/// A layer that reads a group's channels.
struct Reader {
  const Matrix* xx;  ///< The covariance of its patches.
  int64_t rows;      ///< How many patches that came from.
  Matrix weight;     ///< Inputs by outputs, weighed by the metric.
  ChannelInputs columns;

  /// λ‖W0ⱼ‖² for each channel: the ridge's own share of a cost, which is no error of the layer's.
  std::vector<double> rebates(double ridge) const;
};

struct SelectionProblem {
  std::vector<Reader> readers;
  /// For each channel, what dropping it costs the readers that are too wide for a covariance.
  std::vector<double> separate_costs;

  int channels() const { return static_cast<int>(separate_costs.size()); }
};

struct Ranking {
  std::vector<int> order;      ///< The first to go comes first.
  std::vector<double> errors;  ///< After the refit, at each width from 0 to full.

  /// The channels kept at `width`, ascending.
  std::vector<int> kept(int width) const;
};

/// Repeatedly drops the channel whose loss costs least after the refit.
Ranking rank_greedily(const SelectionProblem& problem);

/// The errors of an order that was chosen some other way.
Ranking rank_in_order(const SelectionProblem& problem, const std::vector<int>& order);

/// As many channels, ascending, after exchanges with dropped ones that each lower the error.
std::vector<int> improve_by_swaps(const SelectionProblem& problem, const std::vector<int>& kept);

/// The order in which channels leave the LASSO path (He et al. 2017).
std::vector<int> lasso_order(const SelectionProblem& problem);

/// Indices by ascending score; ties keep their order.
std::vector<int> ascending_order(const std::vector<double>& scores);

/// The channels by ascending score. Several threads call `score` at once.
std::vector<int> sorted_by(const std::vector<int>& channels,
                           const std::function<double(int)>& score);

}  // namespace prune
