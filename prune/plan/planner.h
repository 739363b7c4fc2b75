#pragma once

#include "prune/methods/method.h"
#include "prune/plan/prices.h"

namespace prune {

/// Sets every dial at once, for the least summed error at a cost of at most `most`. If no plan is
/// that cheap, it gives the cheapest. The plan has only its sizes, and what is expected of them.
/// Planning `roughly` is many times quicker, and good enough to compare outlines.
Plan plan_within(const Original& original, const std::vector<Dial>& dials, const Prices& prices,
                 double most, bool roughly = false);

}  // namespace prune
