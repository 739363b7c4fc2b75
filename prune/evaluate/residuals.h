#pragma once

#include <optional>
#include <vector>

#include "prune/evaluate/estimates.h"
#include "prune/evaluate/output_kind.h"

namespace prune {

/// The differences between two networks' plain numbers, image after image.
class Residuals {
 public:
  void add(const Compared& image);
  bool empty() const { return errors_.empty(); }

  /// ‖given - wanted‖² / ‖wanted‖²
  double relative_error() const;
  /// Half of its 95% interval.
  double relative_error_margin() const;

  /// In percent: 1 less each channel's error over its variance between images, averaged over the
  /// channels. So neither a large constant nor a large channel hides a fault. None if the images
  /// are too few to show how it varies.
  std::optional<Estimate> variance_explained() const;

  /// Gives it `output_error` and `psnr`, which is against the largest wanted value.
  void report(Quality& quality) const;
  /// Gives it `variance_explained`, and a damage if it has none and that is too little.
  void judge(Quality& quality) const;

 private:
  // By image.
  std::vector<double> errors_;
  std::vector<double> sizes_;
  // By element: Σ and Σ² of the wanted values.
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<double> channel_errors_;
  double peak_ = 0;
};

}  // namespace prune
