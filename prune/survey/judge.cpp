#include "prune/survey/judge.h"

#include <algorithm>

#include "prune/evaluate/evaluate.h"
#include "prune/evaluate/precision.h"
#include "prune/surgery/resize.h"

namespace prune {
namespace {

constexpr int64_t kEnoughImages = 150;

}  // namespace

std::vector<int> judged_images(const Calibration& calibration, const Graph& original) {
  const std::vector<int>& held_out = calibration.held_out;
  std::vector<int> images =
      calibration.with_variants(held_out, std::ssize(held_out) < kEnoughImages ? 2 : 1);
  const auto is_map = [](const Answer& answer) { return answer.shape.area() > 1; };
  if (calibration.most_variants == 1 || std::ranges::any_of(answers_of(original).all, is_map))
    return images;
  for (const int image : calibration.fitted) {
    if (std::ssize(images) < kEnoughImages)
      images.push_back(kJudgedVariant * calibration.source.size() + image);
  }
  return images;
}

Judge::Judge(const Calibration& calibration, const Graph& original, bool may_be_resized,
             double temperature)
    : calibration_(calibration), original_(original) {
  if (may_be_resized && answers_of(original).any(&Traits::has_anchors)) {
    images_ = probed_images(calibration, std::max(kEnoughImages, std::ssize(calibration.held_out)));
    expected_ = readings_of(original, &Traits::has_anchors, calibration.source, images_,
                            *calibration.context.device);
    return;
  }
  probe_.emplace(calibration, original, judged_images(calibration, original), temperature, 0);
}

double Judge::divergence(const Graph& graph) {
  if (probe_) return usable(probe_->divergence(in_place_of(original_, graph), 0));

  const std::vector<Reading> found = readings_of(graph, &Traits::has_anchors, calibration_.source,
                                                 images_, *calibration_.context.device);
  Matches matches;
  for (size_t i = 0; i < found.size(); ++i)
    matches.add(found[i].objects, confident(expected_[i].objects));
  return usable(1 - matches.pooled_average_precision().value_or(100) / 100);
}

double Judge::divergence_before_refit(const Graph& graph, double zoom) {
  return probe_ ? usable(probe_->divergence_before_refit(in_place_of(original_, graph, zoom)))
                : divergence(graph);
}

}  // namespace prune
