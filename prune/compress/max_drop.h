#pragma once

#include "prune/compress/search.h"

namespace prune {

/// The fastest model that holds the recipe's bound, of those found in the target's minutes. It is
/// built. `keep` is given each that is the best so far, and returns whether its file is sound.
Planned fastest_within_drop(const Job& job, const Meter& meter, const Settings& settings,
                            Context& context, const std::function<bool(const Planned&)>& keep);

}  // namespace prune
