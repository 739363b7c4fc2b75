#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prune/model.h"
#include "prune/recipe.h"

namespace prune {

/// A figure in percent or in points, with its 95% interval.
struct Estimate {
  std::string name{};
  double value = 0;
  double low = 0;
  double high = 0;
};

/// How well a model answers. Shares are in percent. What does not apply, for want of labels or of
/// an original to compare with, is absent. With several outputs, each figure is the worst of them.
struct Quality {
  int images = 0;
  int labelled = 0;

  // Against labels.
  std::optional<double> top1{};
  std::optional<double> top5{};
  std::optional<double> map50{};
  std::optional<double> map{};
  std::optional<double> mean_iou{};

  // Against the original.
  std::optional<double> agreement{};
  std::optional<double> kl{};
  std::optional<double> detection_agreement{};
  std::optional<double> mask_iou{};
  std::optional<double> keypoint_similarity{};
  std::optional<double> tag_agreement{};
  std::optional<double> cosine{};  ///< From -1 to 1.
  /// Of how the original's output varies between images, the share that this one follows.
  std::optional<double> variance_explained{};
  std::optional<double> output_error{};  ///< Relative and squared, of outputs that are no scores.
  std::optional<double> psnr{};
  double divergence = 0;  ///< What the planner minimises, over all the outputs.

  // The figures that decide, whatever the kind of output.
  std::optional<Estimate> accuracy{};  ///< Against labels.
  std::optional<Estimate> loss{};      ///< The points of that which the original has more.
  std::optional<Estimate> likeness{};  ///< To the original. 100 is the same answers.
  /// The likeness of each image alone. Negative where neither model finds anything.
  std::vector<float> likeness_by_image{};

  // In words. Each is empty if there is nothing to say.
  std::string comparison{};   ///< How like the original it answers.
  std::string damage{};       ///< Why nobody should take it for a stand-in.
  std::string near_chance{};  ///< That it does no better than guessing.
  std::string blind_spot{};   ///< Why these images cannot show whether it is damaged.

  /// Each output's own figures, with its name and kind.
  std::vector<Quality> outputs{};
  std::string output{};
  std::string kind{};

  std::optional<double> metric{};  ///< By Settings::metric.
  /// Of an embedding's five nearest among the images, the share that are the original's.
  std::optional<double> neighbour_agreement{};
  /// Of a classifier: the points of top-1 that it would lose if the original's probabilities were
  /// the truth. It needs no labels, so it is not blind on images that were learnt by heart.
  std::optional<Estimate> foreseen_loss{};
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

/// How the new model's file was tried. A model that fails is never given.
struct Check {
  std::string runtime{};  ///< In which the file ran, and in which its quality was measured.
  /// The dimensions of its first input, wherever it ran as the original does.
  std::vector<std::vector<int64_t>> shapes{};
  bool passed = false;  ///< False only for a model over 2 GiB, which cannot be tried.
  double seconds = 0;   ///< Beyond those of measuring its quality.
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
  Check check{};
};

}  // namespace prune
