#include "prune/compress/judge.h"

#include "prune/evaluate/evaluate.h"
#include "prune/evaluate/precision.h"
#include "prune/surgery/resize.h"

namespace prune {
namespace {

constexpr int64_t kEnoughImages = 150;

}  // namespace

Judge::Judge(const Job& job, double temperature) : job_(job) {
  const Calibration& calibration = *job.calibration;
  if (goes_by_detections(job)) {
    images_ = probed_images(calibration, std::max(kEnoughImages, std::ssize(calibration.held_out)));
    expected_ = readings_of(job.original.graph, &Traits::has_anchors, calibration.source, images_,
                            *calibration.context.device);
    return;
  }
  const std::vector<int>& images = calibration.held_out;
  probe_.emplace(calibration, job.original.graph,
                 calibration.with_variants(images, std::ssize(images) < kEnoughImages ? 2 : 1),
                 temperature, 0);
}

bool Judge::goes_by_detections(const Job& job) {
  return answers_of(job.original.graph).any(&Traits::has_anchors) &&
         (!job.outlines.inputs.empty() || job.outlines.given.input.known());
}

double Judge::divergence(const Graph& graph) {
  if (probe_) return usable(probe_->divergence(in_place_of(job_.original.graph, graph), 0));
  const Calibration& calibration = *job_.calibration;
  const std::vector<Reading> found = readings_of(graph, &Traits::has_anchors, calibration.source,
                                                 images_, *calibration.context.device);
  Matches matches;
  for (size_t i = 0; i < found.size(); ++i)
    matches.add(found[i].objects, confident(expected_[i].objects));
  return usable(1 - matches.pooled_average_precision().value_or(100) / 100);
}

double Judge::divergence_before_refit(const Graph& graph, double zoom) {
  return probe_ ? usable(probe_->divergence_before_refit(
                      in_place_of(job_.original.graph, graph, zoom)))
                : divergence(graph);
}

}  // namespace prune
