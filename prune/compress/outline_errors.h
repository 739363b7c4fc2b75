#pragma once

#include "prune/compress/job.h"
#include "prune/plan/mixture.h"
#include "prune/survey/probe.h"

namespace prune {

/// Measures the outlines that a job leaves open, as far as a cost lower by `factor` may need them.
/// Only Context::once uses `prices` and `held_out`; every member gets the result.
OutlineErrors outline_errors(const Job& job, const Prices& prices, double factor,
                             double temperature, std::optional<Probe>& held_out, Context& context);

}  // namespace prune
