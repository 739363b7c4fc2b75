#pragma once

#include <array>
#include <span>

#include "runtime/team.h"

namespace prune {

/// A compressed classifier is as sure of itself as the original, and wrong more often. This finds
/// the factor on its scores, from 1 down to 0.8, that brings its probabilities closest to the
/// original's. No factor changes which class wins.
class Softening {
 public:
  /// One image's scores.
  void add(std::span<const float> original, std::span<const float> compressed);
  /// Over the images of every member.
  float best_factor(Team& team) const;

 private:
  static float factor_at(ptrdiff_t step) { return 1 - 0.02F * static_cast<float>(step); }

  std::array<double, 11> divergences_{};
};

}  // namespace prune
