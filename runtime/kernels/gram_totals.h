#pragma once

#include "runtime/device.h"

namespace prune {

/// What a device accumulates. Rows are shifted by an estimate of their mean before they are
/// multiplied, since float products of large, nearly constant columns would drown their variance.
struct ShiftedSums {
  int64_t count = 0;
  std::vector<float> x_shift;
  std::vector<float> y_shift;
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> xx;  ///< Only the upper triangle is read.
  std::vector<double> xy;
};

GramTotals centre(ShiftedSums sums);

}  // namespace prune
