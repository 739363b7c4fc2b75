#include "prune/evaluate/detection_tally.h"

#include <fmt/core.h>

#include <algorithm>

#include "prune/evaluate/instance_masks.h"
#include "prune/evaluate/keypoint_similarity.h"
#include "prune/evaluate/precision.h"
#include "prune/evaluate/residuals.h"

namespace prune {
namespace {

/// The detection of the same object, or null.
const Object* counterpart_of(const Object& wanted, const std::vector<Object>& found) {
  const auto overlap = [&](const Object& one) {
    return one.label == wanted.label ? overlap_of(one, wanted) : 0;
  };
  const auto best = std::ranges::max_element(found, {}, overlap);
  return best != found.end() && overlap(*best) >= 0.5F ? &*best : nullptr;
}

class DetectionTally final : public Tally {
 public:
  DetectionTally(const OutputKind& kind, const Protocol& protocol)
      : kind_(kind), with_labels_(protocol), original_with_labels_(protocol) {}

  void add(const Tested& image) override {
    if (!image.wanted.empty()) {
      raw_.add(image.compared());
      loss_ += kind_.divergence(image.compared(), 1, 1);
    }
    if (image.wanted_reading != nullptr)
      compare(confident(image.wanted_reading->objects), image.reading);
    const auto truths =
        image.annotations != nullptr ? image.annotations->objects(image.image) : std::nullopt;
    if (!truths) return;
    with_labels_.add(image.reading.objects, *truths);
    if (image.wanted_reading != nullptr)
      original_with_labels_.add(image.wanted_reading->objects, *truths);
  }

  void report(Quality& quality) const override {
    raw_.report(quality);
    quality.divergence = loss_ / quality.images;
    report_labels(quality);
    if (!by_image_.empty()) report_likeness(quality);
  }

 private:
  void compare(const std::vector<Object>& wanted, const Reading& reading) {
    const std::vector<Object>& found = reading.objects;
    with_original_.add(found, wanted);
    Matches alone;
    alone.add(found, wanted);
    keypoints_.begin_image();
    for (const Object& object : wanted) {
      const Object* other = counterpart_of(object, found);
      if (other == nullptr) continue;
      keypoints_.add(object, *other, reading.aspect);
      if (const std::optional<double> overlap =
              other->mask.labels.empty() ? std::nullopt : mask_overlap(object, *other))
        mask_overlaps_.emplace_back(by_image_.size(), *overlap);
      if (!object.extras.empty())
        extras_.add({object.extras, other->extras, {static_cast<int>(object.extras.size()), 1, 1}});
    }
    by_image_.push_back(static_cast<float>(
        std::min(alone.pooled_average_precision().value_or(confident(found).empty() ? -1 : 0),
                 keypoints_.of_last_image().value_or(100))));
  }

  void report_likeness(Quality& quality) const {
    constexpr double kLeastAgreement = 60;
    quality.detection_agreement = with_original_.mean_average_precision(0);
    if (!quality.detection_agreement) {
      quality.blind_spot =
          "the original detects nothing with confidence in these images, so its detections cannot "
          "be compared; check the preprocessing";
      return;
    }
    quality.likeness_by_image = by_image_;
    quality.likeness =
        jackknifed("detection agreement", with_original_.images(), [&](const Counted& counted) {
          return with_original_.mean_average_precision(0, counted).value_or(0);
        });
    quality.comparison =
        "its detections agree with the original's by " + percent_text(*quality.likeness);
    if (*quality.detection_agreement < kLeastAgreement)
      quality.damage = fmt::format("its detections agree with the original's by only {:.1f} of 100",
                                   *quality.detection_agreement);
    keypoints_.report(quality);
    report_masks(quality);
    const std::optional<Estimate> extras = extras_.variance_explained();
    if (!extras) return;
    quality.variance_explained = extras->value;
    if (extras->value < kLeastAgreement && quality.damage.empty())
      quality.damage = fmt::format(
          "the numbers after each detection's classes follow only {:.0f}% of how the original's "
          "vary",
          extras->value);
  }

  void report_masks(Quality& quality) const {
    constexpr double kLeastOverlap = 70;
    if (mask_overlaps_.empty()) return;
    const Estimate estimate = jackknifed("mask IoU", by_image_.size(), [&](const Counted& counted) {
      double sum = 0;
      int count = 0;
      for (const auto& [image, overlap] : mask_overlaps_) {
        sum += counted(image) ? overlap : 0;
        count += counted(image) ? 1 : 0;
      }
      return count > 0 ? 100 * sum / count : 100;
    });
    quality.mask_iou = estimate.value;
    quality.comparison += ", and its masks overlap the original's by " + percent_text(estimate);
    if (estimate.value < quality.likeness->value) quality.likeness = estimate;
    if (estimate.value < kLeastOverlap && quality.damage.empty())
      quality.damage =
          fmt::format("its masks overlap the original's by only {:.1f}%", estimate.value);
  }

  void report_labels(Quality& quality) const {
    constexpr double kLeastMap = 5;
    quality.map50 = with_labels_.mean_average_precision(0);
    if (!quality.map50) return;
    quality.labelled = static_cast<int>(with_labels_.images());
    quality.map = 0;
    for (int threshold = 0; threshold < Matches::kThresholds; ++threshold)
      *quality.map += *with_labels_.mean_average_precision(threshold) / Matches::kThresholds;
    const auto own = [&](const Counted& counted) {
      return with_labels_.mean_average_precision(0, counted).value_or(0);
    };
    quality.accuracy = jackknifed("mAP50", with_labels_.images(), own);
    if (*quality.map50 < kLeastMap)
      quality.near_chance = fmt::format(
          "the model's mAP50 is only {:.1f}: the preprocessing, the labels or detections.layout "
          "are probably wrong",
          *quality.map50);
    if (original_with_labels_.images() == 0) return;
    quality.loss = jackknifed("mAP50", with_labels_.images(), [&](const Counted& counted) {
      return original_with_labels_.mean_average_precision(0, counted).value_or(0) - own(counted);
    });
  }

  const OutputKind& kind_;
  Residuals raw_;
  double loss_ = 0;
  Matches with_original_;
  Matches with_labels_;
  Matches original_with_labels_;
  KeypointSimilarity keypoints_;
  Residuals extras_;                                      ///< Object by object.
  std::vector<std::pair<size_t, double>> mask_overlaps_;  ///< Each with its image.
  std::vector<float> by_image_;
};

}  // namespace

std::unique_ptr<Tally> detection_tally(const OutputKind& kind, const Protocol& protocol) {
  return std::make_unique<DetectionTally>(kind, protocol);
}

}  // namespace prune
