#pragma once

#include "prune/survey/survey.h"

namespace prune {

/// The plan of a recipe that gives every size itself.
Plan given_plan(const Original& original, const std::vector<Dial>& dials,
                const Outline& outline = {});

/// Adds to a plan's sizes all else that `rebuild` needs: the channels, the layers to fit, and how.
Plan completed(Plan plan, const Survey& survey, const Recipe& recipe, const Original& original,
               Log& log);

}  // namespace prune
