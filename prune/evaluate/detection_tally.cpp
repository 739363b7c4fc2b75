#include "prune/evaluate/detection_tally.h"

#include "prune/evaluate/precision.h"

namespace prune {
namespace {

class DetectionTally final : public Tally {
 public:
  void add(const Tested& image) override {
    const std::vector<Object>& found = image.reading.objects;
    if (image.wanted_reading != nullptr) {
      const std::vector<Object> wanted = confident(image.wanted_reading->objects);
      with_original_.add(found, wanted);
      Matches alone;
      alone.add(found, wanted);
      by_image_.push_back(static_cast<float>(
          alone.pooled_average_precision().value_or(confident(found).empty() ? -1 : 0)));
    }
    const auto truths =
        image.annotations != nullptr ? image.annotations->objects(image.image) : std::nullopt;
    if (!truths) return;
    with_labels_.add(found, *truths);
    if (image.wanted_reading != nullptr)
      original_with_labels_.add(image.wanted_reading->objects, *truths);
  }

  void report(Quality& quality) const override {
    quality.detection_agreement = with_original_.mean_average_precision(0);
    quality.agreement_by_image = by_image_;
    if (quality.detection_agreement)
      quality.agreement_margin = margin_of(with_original_.images(), [&](const Counted& counted) {
        return with_original_.mean_average_precision(0, counted).value_or(0);
      });
    quality.map50 = with_labels_.mean_average_precision(0);
    if (!quality.map50) return;
    quality.labelled = static_cast<int>(with_labels_.images());
    quality.map = 0;
    for (int threshold = 0; threshold < Matches::kThresholds; ++threshold)
      *quality.map += *with_labels_.mean_average_precision(threshold) / Matches::kThresholds;
    if (original_with_labels_.images() == 0) return;
    const auto lost = [&](const Counted& counted) {
      return original_with_labels_.mean_average_precision(0, counted).value_or(0) -
             with_labels_.mean_average_precision(0, counted).value_or(0);
    };
    quality.points_lost = lost(every_image);
    quality.points_lost_margin = margin_of(with_labels_.images(), lost);
  }

 private:
  Matches with_original_;
  Matches with_labels_;
  Matches original_with_labels_;
  std::vector<float> by_image_;
};

}  // namespace

std::unique_ptr<Tally> detection_tally() { return std::make_unique<DetectionTally>(); }

}  // namespace prune
