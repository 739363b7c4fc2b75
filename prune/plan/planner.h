#pragma once

#include "prune/methods/method.h"
#include "prune/plan/prices.h"

namespace prune {

/// Sets every dial at once, for the least summed error at a cost of at most `most`. If no plan is
/// that cheap, it gives the cheapest. The plan has only its sizes, and what is expected of them.
Plan plan_within(const Original& original, const std::vector<Dial>& dials, const Prices& prices,
                 double most);

}  // namespace prune
