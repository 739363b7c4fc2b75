#pragma once

#include <optional>
#include <vector>

#include "prune/outcome.h"
#include "runtime/annotations.h"

namespace prune {

/// COCO's object keypoint similarity (OKS) between the original's keypoints and another model's,
/// with the same tolerance for every keypoint.
class KeypointSimilarity {
 public:
  /// How far a keypoint may stray, as a share of the side of its object's box: COCO's mean.
  static constexpr float kDeviation = 0.1F;

  void begin_image() { images_.emplace_back(); }
  /// Both are in a picture that is `aspect` times as wide as it is high.
  void add(const Object& wanted, const Object& given, float aspect);

  /// In percent. None if that image had no keypoint.
  std::optional<double> of_last_image() const;

  /// Gives it `keypoint_similarity`, and whatever else that is the worst for.
  void report(Quality& quality) const;

 private:
  struct Sums {
    double similarity = 0;
    double weight = 0;
  };
  std::vector<Sums> images_;
};

}  // namespace prune
