#pragma once

#include "prune/methods/method.h"
#include "prune/survey/sensitivity.h"

namespace prune {

/// What was measured of the original: the error at every size of every dial.
struct Survey {
  std::vector<Dial> dials;    ///< With their errors, if there is a target.
  std::vector<Curve> curves;  ///< By dial, with every channel kept.
  /// By dial. Errors in different layers do not compare as they stand, so each curve is scaled by
  /// probes of what points on it do to the answers.
  std::vector<Sensitivity> sensitivities;
  std::vector<LayerStatistics> statistics{};  ///< By node.
  double temperature = 1;
};

/// `cache_bytes` changes the time, never the result. Only Context::once may use the curves.
Survey survey_of(const Recipe& recipe, const Original& original, const std::vector<Dial>& dials,
                 const Calibration& calibration, int64_t cache_bytes);

/// Probes each curve where `plan` lies on it, unless it was probed near there.
Survey probed_at(Survey survey, Plan plan, const Recipe& recipe, const Original& original,
                 const Calibration& calibration, int64_t cache_bytes);

/// The original with all the trials of `plan`'s sizes added up in its weights. No layer makes up
/// for another, but it shows how their errors compound.
Graph joint_trial(const Survey& survey, Plan plan, const Recipe& recipe, const Original& original);

/// The dials once `plan`'s widths are fixed. A narrowed layer needs less rank, so it has new
/// curves.
std::vector<Dial> dials_at(const Survey& survey, Plan plan, const Recipe& recipe,
                           const Original& original);

}  // namespace prune
