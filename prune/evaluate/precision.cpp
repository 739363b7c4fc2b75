#include "prune/evaluate/precision.h"

#include <cmath>

namespace prune {
namespace {

float area_of(const Box& box) { return std::max(box.width(), 0.0F) * std::max(box.height(), 0.0F); }

float common_area(const Box& a, const Box& b) {
  return area_of({std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                  std::min(a.bottom, b.bottom)});
}

/// The normal distribution with the mean and the covariance of an oriented box.
struct Blob {
  explicit Blob(const std::vector<Keypoint>& corners)
      : x((corners[0].x + corners[2].x) / 2.0), y((corners[0].y + corners[2].y) / 2.0) {
    for (const Keypoint& next : {corners[1], corners[3]}) {
      const double across = next.x - corners[0].x;
      const double down = next.y - corners[0].y;
      xx += across * across / 12;
      xy += across * down / 12;
      yy += down * down / 12;
    }
  }

  double determinant() const { return std::max(xx * yy - xy * xy, 1e-30); }

  double x;
  double y;
  double xx = 0;
  double xy = 0;
  double yy = 0;
};

/// One less the Hellinger distance, by way of Bhattacharyya's.
float overlap_of_blobs(const Blob& a, const Blob& b) {
  Blob mean = a;
  std::tie(mean.xx, mean.xy, mean.yy) =
      std::tuple((a.xx + b.xx) / 2, (a.xy + b.xy) / 2, (a.yy + b.yy) / 2);
  const double x = a.x - b.x;
  const double y = a.y - b.y;
  const double distance =
      (mean.yy * x * x - 2 * mean.xy * x * y + mean.xx * y * y) / (8 * mean.determinant()) +
      std::log(mean.determinant() / std::sqrt(a.determinant() * b.determinant())) / 2;
  return static_cast<float>(1 - std::sqrt(-std::expm1(-std::max(distance, 0.0))));
}

}  // namespace

float overlap_of(const Object& a, const Object& b) {
  if (!a.corners.empty() && !b.corners.empty())
    return overlap_of_blobs(Blob(a.corners), Blob(b.corners));
  const float both = common_area(a.box, b.box);
  return both > 0 ? both / (area_of(a.box) + area_of(b.box) - both) : 0;
}

std::vector<Object> without_duplicates(const std::vector<Object>& candidates,
                                       const Protocol& protocol) {
  std::vector<Object> kept;
  for (const Object& next : candidates) {
    const auto hides = [&](const Object& better) {
      return better.label == next.label && overlap_of(better, next) > protocol.most_overlap;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(next);
    if (kept.size() == protocol.most_detections) break;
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
          best = std::max(best, {overlap_of(found, truth), i});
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

/// The best precision at each recall or above, averaged over 101 recalls. With trapezoids it is the
/// best beyond each, and the first and the last count half.
std::optional<double> Matches::average_precision(Class one, int threshold,
                                                 const Counted& counted) const {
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
    double& best =
        precisions[std::max<int64_t>(hits * kRecallSteps - (has_trapezoids_ ? 1 : 0), 0) / truths];
    best = std::max(best, static_cast<double>(hits) / ++tried);
  }
  double sum = 0;
  double best = 0;
  for (auto precision = precisions.rbegin(); precision != precisions.rend(); ++precision)
    sum += best = std::max(best, *precision);
  return has_trapezoids_ ? 100 * (sum - best / 2) / kRecallSteps : 100 * sum / (kRecallSteps + 1);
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
