// Figures with their 95% intervals.
#pragma once

#include <functional>
#include <string>

#include "prune/outcome.h"

namespace prune {

/// Standard errors in half of a 95% interval.
constexpr double kZ95 = 1.96;

/// A percentage of so many images, with Wilson's interval.
Estimate share_estimate(std::string name, double percent, int images);

/// The points that one model loses against another on the same images.
Estimate paired_loss(std::string name, int newly_wrong, int newly_right, int images);

/// Says whether to count an image, by its place in a test.
using Counted = std::function<bool(size_t)>;
inline bool every_image(size_t /*image*/) { return true; }

/// For a figure in percent that is no mean over the images. Its interval comes from how it changes
/// when each twentieth of them is left out.
Estimate jackknifed(std::string name, size_t images,
                    const std::function<double(const Counted&)>& figure);

/// "(95% interval 95.7 to 97.9)"
std::string interval_text(double low, double high, int decimals);
/// "97.0% (95% interval 95.7 to 97.9)"
std::string percent_text(const Estimate& estimate);
/// Of a figure that cannot be negative: "0.0120 (95% interval 0.0100 to 0.0140)".
std::string mean_text(double mean, double margin, int images);

}  // namespace prune
