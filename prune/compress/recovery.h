#pragma once

#include "prune/compress/run.h"

namespace prune {

/// Finetunes the run's model as it will be deployed, with its rounding and its merges in place.
void recover(Run& run, const Job& job, const Settings& settings, Context& context);

}  // namespace prune
