#include "prune/evaluate/estimates.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace prune {

Estimate share_estimate(std::string name, double percent, int images) {
  const double share = percent / 100;
  const double pull = kZ95 * kZ95 / images;
  const double centre = (share + pull / 2) / (1 + pull);
  const double margin = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {std::move(name), percent, 100 * std::max(centre - margin, 0.0),
          100 * std::min(centre + margin, 1.0)};
}

// Only the images on which the models differ count. Half an image is added to each of the four
// cases, as Agresti and Min propose.
Estimate paired_loss(std::string name, int newly_wrong, int newly_right, int images) {
  const double padded = images + 2;
  const double lost = newly_wrong - newly_right;
  const double margin = kZ95 * std::sqrt(newly_wrong + newly_right + 1 - lost * lost / padded);
  return {std::move(name), 100 * lost / images, std::max(100 * (lost - margin) / padded, -100.0),
          std::min(100 * (lost + margin) / padded, 100.0)};
}

Estimate jackknifed(std::string name, size_t images,
                    const std::function<double(const Counted&)>& figure) {
  const size_t parts = std::min<size_t>(images, 20);
  std::vector<double> figures;
  double mean = 0;
  for (size_t part = 0; part < parts; ++part)
    mean += figures.emplace_back(figure([&](size_t image) { return image % parts != part; })) /
            static_cast<double>(parts);
  double squares = 0;
  for (const double one : figures) squares += (one - mean) * (one - mean);
  const double margin =
      parts < 2 ? 0 : kZ95 * std::sqrt(squares * (1 - 1 / static_cast<double>(parts)));
  const double value = figure(every_image);
  return {std::move(name), value, std::max(value - margin, -100.0),
          std::min(value + margin, 100.0)};
}

std::string interval_text(double low, double high, int decimals) {
  return fmt::format("(95% interval {:.{}f} to {:.{}f})", low, decimals, high, decimals);
}

std::string percent_text(const Estimate& estimate) {
  return fmt::format("{:.1f}% {}", estimate.value,
                     interval_text(std::max(estimate.low, 0.0), estimate.high, 1));
}

std::string mean_text(double mean, double margin, int images) {
  return fmt::format("{:.4f} {}", mean,
                     images > 1 ? interval_text(std::max(mean - margin, 0.0), mean + margin, 4)
                                : "(with no interval)");
}

}  // namespace prune
