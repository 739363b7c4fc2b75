#pragma once

#include "prune/compress/run.h"

namespace prune {

/// Whether layers were narrowed, split or removed. Training wins back little of any other loss.
bool is_thinner(const Run& run);

/// Finetunes the run's model as it will be deployed, with its rounding and its merges in place.
void recover(Run& run, const Job& job, const Settings& settings, Context& context);

}  // namespace prune
