#pragma once
// How sure a quality is, and whether it is bad.

#include "prune/context/log.h"
#include "prune/outcome.h"

namespace prune {

/// A 95% interval.
struct Interval {
  double low;
  double high;
};

/// Wilson's, for a percentage of so many images.
Interval share_interval(double percent, int images);

/// The points that a model lost against its original: of top-1, mAP50 or mean IoU, or else of their
/// agreement.
struct Drop {
  double points;
  Interval interval;
};
std::optional<Drop> drop_of(const Quality& quality, bool by_labels);
/// What those are points of.
std::string dropped_measure(const Quality& quality, bool by_labels);

/// In percent. Against labels: top-1, mAP50 or mean IoU. Against the original: their counterparts.
std::optional<double> accuracy_of(const Quality& quality);
std::optional<double> agreement_of(const Quality& quality);
/// Whether some output is compared only as plain numbers.
bool has_raw_values(const Quality& quality);

/// Whether it answers so unlike its original that nobody should take it for a stand-in.
bool is_badly_damaged(const Quality& quality);
bool has_few_images(const Quality& quality);

/// Of both. `name` is the model's.
void warn_of_quality(const Quality& quality, const std::string& name, Log& log);

}  // namespace prune
