#include "prune/evaluate/class_accuracy.h"

#include <fmt/core.h>

#include <algorithm>

#include "prune/evaluate/estimates.h"

namespace prune {
namespace {

/// Ties go to the lower class, so that a network of equal scores is not always right.
int classes_ahead_of(int label, std::span<const float> scores) {
  int ahead = 0;
  for (int c = 0; c < std::ssize(scores); ++c)
    ahead += scores[c] > scores[label] || (scores[c] == scores[label] && c < label) ? 1 : 0;
  return ahead;
}

}  // namespace

void ClassAccuracy::add(const Tested& image) {
  if (image.label == kNoLabel) return;
  const int ahead = classes_ahead_of(image.label, image.given);
  classes_ = image.shape.c;
  ++labelled_;
  top1_ += ahead < 1 ? 1 : 0;
  top5_ += ahead < 5 ? 1 : 0;
  has_original_ = !image.wanted.empty();
  if (has_original_ && (classes_ahead_of(image.label, image.wanted) == 0) != (ahead == 0))
    ++(ahead == 0 ? newly_right_ : newly_wrong_);
}

void ClassAccuracy::report(Quality& quality) const {
  if (labelled_ == 0) return;
  quality.labelled = labelled_;
  quality.top1 = 100.0 * top1_ / labelled_;
  quality.top5 = 100.0 * top5_ / labelled_;
  quality.accuracy = share_estimate("top-1", *quality.top1, labelled_);
  if (has_original_) quality.loss = paired_loss("top-1", newly_wrong_, newly_right_, labelled_);
  const double chance = 100.0 / classes_;
  if (*quality.top1 <= chance + std::min(std::max(2 * chance, 5.0), (100 - chance) / 5))
    quality.near_chance = fmt::format(
        "the model scores {:.1f}% top-1, near chance ({:.1f}%): the preprocessing or the labels "
        "are probably wrong",
        *quality.top1, chance);
}

}  // namespace prune
