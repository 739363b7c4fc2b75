#include "prune/evaluate/confidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "prune/evaluate/output_kind.h"

namespace prune {
namespace {

/// Empty if there is none.
std::string damage_in(const Quality& quality) {
  constexpr double kLeastAgreement = 60;
  if (quality.detection_agreement && *quality.detection_agreement < kLeastAgreement)
    return fmt::format("its detections agree with the original's by only {:.1f} of 100",
                       *quality.detection_agreement);
  if (quality.mask_iou && *quality.mask_iou < kLeastAgreement)
    return fmt::format("its masks overlap the original's by only {:.1f}%", *quality.mask_iou);
  if (quality.detection_agreement || quality.mask_iou) {
    for (const Quality& output : quality.outputs) {
      if (std::string damage = damage_in(output); !damage.empty()) return damage;
    }
    return "";
  }
  if (quality.agreement && *quality.agreement < 90)
    return fmt::format("it gives the original's answer for only {:.1f}% of {} images",
                       *quality.agreement, quality.images);
  if (!quality.agreement && quality.kl > 0.2)
    return fmt::format("its KL divergence from the original is {:.2f}", *quality.kl);
  if (quality.output_error > 0.05)
    return fmt::format("its outputs are off the original's by {:.0f}% of their size",
                       100 * std::sqrt(*quality.output_error));
  return "";
}

}  // namespace

Interval share_interval(double percent, int images) {
  const double share = percent / 100;
  const double pull = kZ95 * kZ95 / images;
  const double centre = (share + pull / 2) / (1 + pull);
  const double margin = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {100 * std::max(centre - margin, 0.0), 100 * std::min(centre + margin, 1.0)};
}

std::optional<Drop> drop_of(const Quality& quality, bool by_labels) {
  if (!quality.agreement) {
    const auto around = [](double points, double margin, double least) {
      return Drop{points, {std::max(points - margin, least), std::min(points + margin, 100.0)}};
    };
    if (by_labels && quality.points_lost)
      return around(*quality.points_lost, quality.points_lost_margin, -100);
    const auto agreement = agreement_of(quality);
    return agreement ? std::optional(around(100 - *agreement, quality.agreement_margin, 0))
                     : std::nullopt;
  }
  if (!by_labels || quality.labelled == 0)
    return Drop{100 - *quality.agreement, share_interval(100 - *quality.agreement, quality.images)};
  // Both models saw the same images, so only those on which they differ count. Half an image is
  // added to each of the four cases, as Agresti and Min propose.
  const double images = quality.labelled + 2;
  const double lost = quality.newly_wrong - quality.newly_right;
  const double margin =
      kZ95 * std::sqrt(quality.newly_wrong + quality.newly_right + 1 - lost * lost / images);
  return Drop{100 * lost / quality.labelled,
              {std::max(100 * (lost - margin) / images, -100.0),
               std::min(100 * (lost + margin) / images, 100.0)}};
}

std::optional<double> accuracy_of(const Quality& quality) {
  return quality.top1 ? quality.top1 : quality.map50 ? quality.map50 : quality.mean_iou;
}

std::optional<double> agreement_of(const Quality& quality) {
  return quality.agreement             ? quality.agreement
         : quality.detection_agreement ? quality.detection_agreement
                                       : quality.mask_iou;
}

bool has_raw_values(const Quality& quality) {
  return std::ranges::any_of(quality.outputs,
                             [](const Quality& output) { return output.kind == "values"; });
}

std::string dropped_measure(const Quality& quality, bool by_labels) {
  if (quality.agreement) return by_labels && quality.labelled > 0 ? "top-1" : "agreement";
  if (by_labels && quality.points_lost) return quality.map50 ? "mAP50" : "mean IoU";
  return quality.detection_agreement ? "detection agreement" : "mask IoU";
}

bool is_badly_damaged(const Quality& quality) { return !damage_in(quality).empty(); }

bool has_few_images(const Quality& quality) { return quality.images < 100; }

void warn_of_quality(const Quality& quality, const std::string& name, Log& log) {
  if (is_badly_damaged(quality))
    log.alarm(fmt::format("{} is badly damaged: {}", name, damage_in(quality)));
  if (!quality.agreement_by_image.empty() && !quality.detection_agreement && !quality.mask_iou)
    log.alarm(
        "the original detects nothing with confidence in these images, so its detections cannot be "
        "compared; check the preprocessing");
  if (has_few_images(quality) &&
      (quality.detection_agreement || quality.map50 || quality.mean_iou || quality.top1 ||
       quality.agreement || quality.kl || quality.output_error))
    log.warn(
        fmt::format("accuracy was measured on only {} image{}, so it is a rough figure; give more, "
                    "or --test-data",
                    quality.images, quality.images == 1 ? "" : "s"));
}

}  // namespace prune
