#pragma once

#include <optional>

namespace prune {

/// Finds where a positive function reaches 1. It must rise on the whole, but may do so in steps.
class RootFinder {
 public:
  /// Tells it that the function is `value` at `x`.
  void tell(double x, double value);
  /// Where to ask next. It must have been told something.
  double next() const;
  /// Whether the root is known to within this factor.
  bool is_within(double factor) const { return below_ && above_ && above_->x < factor * below_->x; }

 private:
  struct Sample {
    double x;
    double value;
  };

  std::optional<Sample> below_;
  std::optional<Sample> above_;
  double stride_ = 1;
};

}  // namespace prune
