#pragma once

#include "prune/compress/search.h"

namespace prune {

/// The fastest model that loses no more than the target's points, as drop_of counts them. It is
/// built.
Planned fastest_within_drop(const Job& job, const Meter& meter, Checkpoints& checkpoints,
                            Context& context);

}  // namespace prune
