#include "prune/survey/sensitivity.h"

#include <cmath>
#include <iterator>

namespace prune {

void Sensitivity::add(double error, double divergence) { factors_[error] = divergence / error; }

bool Sensitivity::is_known_at(double error) const {
  constexpr double kNear = 1.5;
  return factors_.lower_bound(error / kNear) != factors_.upper_bound(error * kNear);
}

double Sensitivity::divergence_at(double error) const {
  if (factors_.empty()) return error;
  const auto above = factors_.lower_bound(error);
  if (above == factors_.begin()) return error * above->second;
  const auto below = std::prev(above);
  if (above == factors_.end()) return error * below->second;
  const double share = std::log(error / below->first) / std::log(above->first / below->first);
  return error * below->second * std::pow(above->second / below->second, share);
}

}  // namespace prune
