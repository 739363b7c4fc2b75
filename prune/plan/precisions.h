#pragma once

#include "prune/plan/prices.h"

namespace prune {

/// A choice of the layers that run in int8.
struct Precision {
  std::vector<int> int8;
  double error;
};

/// From the fastest by the prices, with one more layer in floats each time, to the given ones
/// alone. Each time, that is the layer that takes away most error for the time that it adds,
/// conversions included. `layers` are the others that may be int8. `errors` is by value: what it
/// costs to round that.
std::vector<Precision> precisions_of(const Original& original, const Outline& given,
                                     const std::vector<int>& layers, const Prices& prices,
                                     const std::vector<double>& errors);

}  // namespace prune
