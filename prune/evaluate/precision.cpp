#include "prune/evaluate/precision.h"

namespace prune {
namespace {

float area_of(const Box& box) { return std::max(box.width(), 0.0F) * std::max(box.height(), 0.0F); }

float common_area(const Box& a, const Box& b) {
  return area_of({std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                  std::min(a.bottom, b.bottom)});
}

}  // namespace

float intersection_over_union(const Box& a, const Box& b) {
  const float both = common_area(a, b);
  return both > 0 ? both / (area_of(a) + area_of(b) - both) : 0;
}

std::vector<Object> without_duplicates(const std::vector<Object>& candidates) {
  constexpr float kMostOverlap = 0.65F;
  constexpr size_t kMostDetections = 100;
  std::vector<Object> kept;
  for (const Object& next : candidates) {
    const auto hides = [&](const Object& better) {
      return better.label == next.label &&
             intersection_over_union(better.box, next.box) > kMostOverlap;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(next);
    if (kept.size() == kMostDetections) break;
  }
  return kept;
}

std::vector<Object> confident(std::vector<Object> detections) {
  constexpr float kLeastScore = 0.3F;
  std::erase_if(detections, [](const Object& one) { return one.score < kLeastScore; });
  return detections;
}

void Matches::add(const std::vector<Object>& detections, const std::vector<Object>& truths) {
  for (const Object& truth : truths) {
    if (!truth.is_crowd) classes_[truth.label].truths.push_back(images_);
  }
  std::vector<unsigned> taken(truths.size());
  for (const Object& found : detections) {
    Detection detection{found.score, images_, 0, 0};
    for (int threshold = 0; threshold < kThresholds; ++threshold) {
      const unsigned bit = 1U << threshold;
      const float least = 0.5F + 0.05F * static_cast<float>(threshold);
      std::pair<float, int> best{least, -1};
      bool in_crowd = false;
      for (int i = 0; i < std::ssize(truths); ++i) {
        const Object& truth = truths[i];
        if (truth.label != found.label || (taken[i] & bit) != 0) continue;
        if (truth.is_crowd) {
          in_crowd = in_crowd || common_area(found.box, truth.box) > least * area_of(found.box);
        } else {
          best = std::max(best, {intersection_over_union(found.box, truth.box), i});
        }
      }
      if (best.second >= 0) taken[best.second] |= bit;
      (best.second >= 0 ? detection.hits : detection.ignored) |=
          best.second >= 0 || in_crowd ? bit : 0;
    }
    classes_[found.label].detections.push_back(detection);
  }
  ++images_;
}

/// The best precision at each recall or above, averaged over 101 recalls.
std::optional<double> Matches::average_precision(Class one, int threshold, const Counted& counted) {
  constexpr int64_t kRecallSteps = 100;
  const int64_t truths = std::ranges::count_if(one.truths, counted);
  if (truths == 0) return std::nullopt;
  // Equal scores must not rank by the order of the images.
  std::ranges::sort(one.detections, {},
                    [](const Detection& found) { return std::pair{-found.score, found.hits}; });
  std::vector<double> precisions(kRecallSteps + 1);
  int64_t hits = 0;
  double tried = 0;
  for (const Detection& detection : one.detections) {
    if (!counted(detection.image) || (detection.ignored >> threshold & 1) != 0) continue;
    hits += detection.hits >> threshold & 1;
    double& best = precisions[hits * kRecallSteps / truths];
    best = std::max(best, static_cast<double>(hits) / ++tried);
  }
  double sum = 0;
  double best = 0;
  for (auto precision = precisions.rbegin(); precision != precisions.rend(); ++precision)
    sum += best = std::max(best, *precision);
  return 100 * sum / (kRecallSteps + 1);
}

std::optional<double> Matches::mean_average_precision(int threshold, const Counted& counted) const {
  double sum = 0;
  int classes = 0;
  for (const auto& [label, one] : classes_) {
    const std::optional<double> precision = average_precision(one, threshold, counted);
    sum += precision.value_or(0);
    classes += precision ? 1 : 0;
  }
  return classes > 0 ? std::optional(sum / classes) : std::nullopt;
}

std::optional<double> Matches::pooled_average_precision() const {
  Class all;
  for (const auto& [label, one] : classes_) {
    std::ranges::copy(one.detections, std::back_inserter(all.detections));
    std::ranges::copy(one.truths, std::back_inserter(all.truths));
  }
  return average_precision(std::move(all), 0, every_image);
}

}  // namespace prune
