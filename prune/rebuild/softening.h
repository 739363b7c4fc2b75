#pragma once

#include <array>
#include <span>

namespace prune {

/// A compressed classifier is as sure of itself as the original, and wrong more often. This finds
/// the factor on its scores, from 1 down to 0.8, that brings its probabilities closest to the
/// original's. No factor changes which class wins.
class Softening {
 public:
  /// One image's scores.
  void add(std::span<const float> original, std::span<const float> compressed);
  float best_factor() const;

  std::array<double, 11> divergences{};  ///< Summed over the images, for each factor.

 private:
  static float factor_at(ptrdiff_t step) { return 1 - 0.02F * static_cast<float>(step); }
};

}  // namespace prune
