#include "prune/race/root_finder.h"

#include <algorithm>
#include <cmath>

namespace prune {

void RootFinder::tell(double x, double value) {
  std::optional<Sample>& side = value < 1 ? below_ : above_;
  // Each time that it falls short of the root, as on a level step, it goes twice as far.
  if (side) stride_ *= 2;
  side = {x, value};
}

double RootFinder::next() const {
  if (below_ && above_) {
    // A power law puts the root here. On a staircase that may be far out, so it avoids the ends.
    const double share = std::log(below_->value) / std::log(below_->value / above_->value);
    return below_->x * std::pow(above_->x / below_->x, std::clamp(share, 0.25, 0.75));
  }
  const Sample& only = below_ ? *below_ : *above_;
  const double step = std::clamp(std::abs(std::log(only.value)), 0.01, 1.0) * stride_;
  return only.x * std::exp(below_ ? std::min(step, 1.0) : -std::min(step, 1.0));
}

}  // namespace prune
