#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prune/model.h"
#include "prune/recipe.h"

namespace prune {

/// How well a model answers. Shares are in percent. What does not apply, for want of labels or of
/// an original to compare with, is absent.
struct Quality {
  int images = 0;
  int labelled = 0;
  std::optional<double> top1{};
  std::optional<double> top5{};
  std::optional<double> agreement{};
  std::optional<double> kl{};
  std::optional<double> output_error{};  ///< Relative and squared, of outputs that are no scores.
  std::optional<double> psnr{};

  // What the 95% intervals come from.
  int newly_wrong = 0;  ///< Images that the original got right and this model does not.
  int newly_right = 0;
  double kl_margin = 0;
  double output_error_margin = 0;

  // Of detections and of masks: against the original, and against labels.
  std::optional<double> detection_agreement{};
  std::optional<double> map50{};
  std::optional<double> map{};
  std::optional<double> mask_iou{};
  std::optional<double> mean_iou{};
  double agreement_margin = 0;          ///< Of detection_agreement, or else of mask_iou.
  std::optional<double> points_lost{};  ///< Of map50, or else of mean_iou, against the original's.
  double points_lost_margin = 0;
  /// The same agreement for each image alone. Negative where neither model finds anything.
  std::vector<float> agreement_by_image{};
  double divergence = 0;  ///< What the planner minimises, over all the outputs.

  /// Each output's own figures, with its name and kind.
  std::vector<Quality> outputs{};
  std::string output{};
  std::string kind{};

  std::optional<double> metric{};  ///< By Settings::metric.
};

/// The median times for one batch, of the original and of what became of it.
struct Timing {
  double original_ms = 0;
  double ms = 0;
  // The speed-up's 95% interval.
  double low = 0;
  double high = 0;
  bool steady = true;  ///< If not, the machine was too busy for these figures to mean anything.

  double speed_up() const { return original_ms / ms; }
};

struct Outcome {
  Model model;
  Recipe plan{};  ///< Every width and rank explicit. As a recipe, it gives this model again.
  Quality quality{};
  Quality original_quality{};  ///< On the same images.
  /// In the target's runtime if that is on this machine, and else in ours. None with `timing:
  /// false`.
  std::optional<Timing> timing{};
  std::vector<std::string> warnings{};
  /// Whether a warning says that the target was missed, or that the model is badly damaged.
  bool fell_short = false;
};

}  // namespace prune
