#pragma once
// Checkpoints of format version 1.

#include "prune/compress/job.h"

namespace prune {

/// What their files are named by. It depends on where the model and the images lay.
uint64_t first_fingerprint_of(const Job& job, const std::vector<double>& values);

Plan upgraded_plan(Json stored);

}  // namespace prune
