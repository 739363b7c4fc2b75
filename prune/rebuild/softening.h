#pragma once

#include <array>
#include <cmath>
#include <span>

namespace prune {

/// A compressed classifier is surer of itself than it should be, or after least squares less sure.
/// This finds the factor on its scores, from 0.8 to 1.5, that brings its probabilities closest to
/// the original's. No factor changes which class wins.
class Softening {
 public:
  /// One image's scores.
  void add(std::span<const float> original, std::span<const float> compressed);
  float best_factor(float most = INFINITY) const;

  std::array<double, 36> divergences{};  ///< Summed over the images, for each factor.

 private:
  static constexpr int kUnchanged = 25;

  static float factor_at(ptrdiff_t step) {
    return 1 - 0.02F * static_cast<float>(step - kUnchanged);
  }
};

}  // namespace prune
