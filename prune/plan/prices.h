#pragma once

#include "prune/latency/table.h"
#include "prune/surgery/plan.h"

namespace prune {

/// What a target counts.
struct Prices {
  CostModel cost;
  double given = 0;       ///< The whole network's, as the user gave it.
  double fixed = 0;       ///< What no plan changes, and `cost` leaves out.
  CostModel int8_cost{};  ///< Empty if precision changes nothing.
  double conversion = 0;  ///< Of one number, from a float to a byte or back.

  double factor_at(double plan_cost) const { return given / (plan_cost + fixed); }
  double cost_at(double factor) const { return given / factor - fixed; }
};

/// Convolution multiply-accumulates for one image.
Prices mac_prices(const Original& original);

/// The weights of convolutions and dense layers, with a bias for every piece.
Prices parameter_prices(const Original& original);

/// Milliseconds. The table must cover every piece that is asked about.
Prices latency_prices(const Original& original, const LatencyTable& table);

/// Those of the original's nodes in this outline. A cost is taken to go by the size of the maps,
/// which is exact for MACs.
Prices prices_in(const Outline& outline, const Original& original, const Prices& prices);

}  // namespace prune
