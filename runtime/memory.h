#pragma once

#include <cstdint>

namespace prune {

/// The machine's memory, or its control group's limit if that is lower.
int64_t available_memory();

/// What the program and its libraries take before any work.
constexpr int64_t kProgramBytes = 100 << 20;

/// Whether `count` of OpenBLAS's buffers fit under `ulimit -v`. OpenBLAS tries for ever to map one
/// that does not, so it must not be let try. It is safe before any library has started.
bool blas_buffers_fit(int count);

/// Hands the holes in the heap back to the system. Otherwise they add to the next peak.
void release_free_memory();

}  // namespace prune
