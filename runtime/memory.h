#pragma once

#include <cstdint>

namespace prune {

/// The machine's memory, or its control group's limit if that is lower.
int64_t available_memory();

/// Hands the holes in the heap back to the system. Otherwise they add to the next peak.
void release_free_memory();

}  // namespace prune
