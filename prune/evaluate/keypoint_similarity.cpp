#include "prune/evaluate/keypoint_similarity.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "prune/evaluate/estimates.h"

namespace prune {

void KeypointSimilarity::add(const Object& wanted, const Object& given, float aspect) {
  const double area = std::max(aspect * wanted.box.width() * wanted.box.height(), 1e-12F);
  for (size_t k = 0; k < wanted.keypoints.size(); ++k) {
    const Keypoint& a = wanted.keypoints[k];
    const Keypoint& b = given.keypoints[k];
    const double distance = std::hypot(aspect * (a.x - b.x), a.y - b.y) / kDeviation;
    const double weight = std::clamp(a.confidence, 0.0F, 1.0F);
    images_.back().similarity += weight * std::exp(-distance * distance / (2 * area));
    images_.back().weight += weight;
  }
}

std::optional<double> KeypointSimilarity::of_last_image() const {
  const auto [similarity, weight] = images_.back();
  return weight > 0 ? std::optional(100 * similarity / weight) : std::nullopt;
}

void KeypointSimilarity::report(Quality& quality) const {
  constexpr double kLeastSimilarity = 80;
  if (std::ranges::none_of(images_, [](const Sums& image) { return image.weight > 0; })) return;
  const Estimate estimate =
      jackknifed("keypoint similarity", images_.size(), [&](const Counted& counted) {
        Sums all;
        for (size_t i = 0; i < images_.size(); ++i) {
          if (counted(i))
            all = {all.similarity + images_[i].similarity, all.weight + images_[i].weight};
        }
        return all.weight > 0 ? 100 * all.similarity / all.weight : 100;
      });
  quality.keypoint_similarity = estimate.value;
  if (!quality.likeness || estimate.value < quality.likeness->value) quality.likeness = estimate;
  quality.comparison +=
      fmt::format("{}its keypoints match the original's by {}",
                  quality.comparison.empty() ? "" : ", and ", percent_text(estimate));
  if (estimate.value < kLeastSimilarity && quality.damage.empty())
    quality.damage =
        fmt::format("its keypoints match the original's by only {:.1f}%", estimate.value);
}

}  // namespace prune
