// What a quality comes to.
#pragma once

#include <array>

#include "prune/context/log.h"
#include "prune/outcome.h"

namespace prune {

/// One of a Quality's figures.
struct Measure {
  std::optional<double> Quality::* member;
  const char* key;      ///< In JSON.
  const char* heading;  ///< In a table.
  int decimals;
  bool lower_is_better = false;
};

inline constexpr std::array<Measure, 17> kMeasures{{
    {&Quality::metric, "metric", "Your metric", 4},
    {&Quality::top1, "top1", "Top-1 %", 2},
    {&Quality::top5, "top5", "Top-5 %", 2},
    {&Quality::map50, "map50", "mAP50 %", 2},
    {&Quality::map, "map", "mAP50-95 %", 2},
    {&Quality::mean_iou, "mean_iou", "Mean IoU %", 2},
    {&Quality::agreement, "agreement", "Agreement %", 2},
    {&Quality::detection_agreement, "detection_agreement", "Detection agreement %", 2},
    {&Quality::mask_iou, "mask_iou", "Mask IoU %", 2},
    {&Quality::keypoint_similarity, "keypoint_similarity", "Keypoint similarity %", 2},
    {&Quality::tag_agreement, "tag_agreement", "Tag agreement %", 2},
    {&Quality::cosine, "cosine", "Cosine", 4},
    {&Quality::kl, "kl", "KL divergence", 5, true},
    {&Quality::neighbour_agreement, "neighbour_agreement", "Neighbours kept %", 2},
    {&Quality::variance_explained, "variance_explained", "Variance explained %", 2},
    {&Quality::output_error, "output_error", "Output error", 6, true},
    {&Quality::psnr, "psnr", "PSNR dB", 1},
}};

/// A whole model's, from that of each of its outputs. The worst decides.
Quality worst_of(std::vector<Quality> outputs);

/// The points that a model lost against its original: of its accuracy, if `by_labels` and it has
/// one, and otherwise of its likeness.
std::optional<Estimate> drop_of(const Quality& quality, bool by_labels);

bool has_few_images(const Quality& quality);

void warn_if_near_chance(const Quality& quality, Log& log);

/// Of damage, and of figures that cannot be trusted. `name` is the model's.
void warn_of_quality(const Quality& quality, const std::string& name, Log& log);

}  // namespace prune
