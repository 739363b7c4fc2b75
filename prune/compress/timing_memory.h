#pragma once

#include "prune/measure/request.h"

namespace prune {

/// An upper estimate of the memory that timing these networks takes, within an allowance of
/// `memory`.
int64_t bytes_to_time(const std::vector<const Graph*>& networks, const TimingRequest& request,
                      int64_t memory);

}  // namespace prune
