#pragma once

#include "prune/compress/judge.h"
#include "prune/plan/mixture.h"

namespace prune {

/// Measures the outlines that a job leaves open, as far as a cost lower by `factor` may need them.
/// Only Context::once uses `prices` and `judge`; every member gets the result.
OutlineErrors outline_errors(const Job& job, const Prices& prices, double factor,
                             double temperature, std::optional<Judge>& judge, Context& context);

}  // namespace prune
