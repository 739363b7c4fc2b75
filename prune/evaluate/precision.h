#pragma once
// Average precision, as COCO defines it, or as Ultralytics does.

#include <map>

#include "prune/evaluate/estimates.h"
#include "runtime/annotations.h"

namespace prune {

/// How detections are taken from a model's anchors, and scored.
struct Protocol {
  float least_score = 0.01F;
  float most_overlap = 0.65F;
  size_t most_detections = 100;
  bool gives_every_class = false;  ///< Or only an anchor's best.
  bool has_trapezoids = false;     ///< Whether the area under a curve is of those, or of steps.
};

constexpr Protocol kUltralyticsProtocol{0.001F, 0.7F, 300, true, true};

/// The IoU. For oriented boxes it is ProbIoU (Llerena et al., arXiv 2106.06072), as their users
/// measure it.
float overlap_of(const Object& a, const Object& b);

/// The best of `candidates`, which come best first, without any that overlaps a better one of its
/// class.
std::vector<Object> without_duplicates(const std::vector<Object>& candidates,
                                       const Protocol& protocol);

/// The detections that a user would act on.
std::vector<Object> confident(std::vector<Object> detections);

/// Detections matched to the true objects, image after image.
class Matches {
 public:
  /// COCO's ten thresholds of IoU, from 0.5 to 0.95.
  static constexpr int kThresholds = 10;

  explicit Matches(const Protocol& protocol = {}) : has_trapezoids_(protocol.has_trapezoids) {}

  /// `detections` come best first.
  void add(const std::vector<Object>& detections, const std::vector<Object>& truths);

  size_t images() const { return images_; }
  // In percent, and none if the images that count have no true object.
  /// The mean over the classes that have any.
  std::optional<double> mean_average_precision(int threshold,
                                               const Counted& counted = every_image) const;
  /// With all the classes in one ranking, which is steadier on a few images.
  std::optional<double> pooled_average_precision() const;

 private:
  struct Detection {
    float score;
    size_t image;
    // A bit for each threshold.
    unsigned hits;
    unsigned ignored;
  };
  struct Class {
    std::vector<Detection> detections;
    std::vector<size_t> truths;  ///< The image of each.
  };

  std::optional<double> average_precision(Class one, int threshold, const Counted& counted) const;

  bool has_trapezoids_;

  std::map<int, Class> classes_;
  size_t images_ = 0;
};

}  // namespace prune
