#pragma once

#include <span>
#include <vector>

namespace prune {

/// The ends of 256 even levels, of which one is zero.
struct LevelRange {
  float low;
  float high;
  double error;  ///< The weighted sum of the squared errors that they leave.
};

/// How much an error matters at each size of a value. Its bins are a sixteenth of an octave wide,
/// so it needs no bounds beforehand.
class WeightedHistogram {
 public:
  /// An error e in a value costs (e · gradient)². Each counts so many times.
  void add(std::span<const float> values, std::span<const float> gradients, double times = 1);
  /// Histograms are merged by adding these up.
  std::span<double> sums() { return sums_; }

  /// The one with the least error. It clips the values that are rare or do not matter.
  ///
  /// A transformer has a few huge values that saturate what follows. Their gradients are then tiny,
  /// and clipping them is ruinous. With `keeps_rare`, such values matter as much as the mean one.
  LevelRange best_range(bool symmetric, bool keeps_rare = false) const;

 private:
  static constexpr size_t kBins = 1 << 13;

  std::vector<double> sums_ = std::vector<double>(2 * kBins);  ///< Each bin's count and weight.
};

}  // namespace prune
