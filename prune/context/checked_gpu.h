#pragma once

#include "prune/context/log.h"
#include "runtime/device.h"

namespace prune {

/// A GPU that has passed its self-check, now or with the same libraries before. An algorithm that
/// fails is barred, with a warning. Throws InputError, naming it, for any other kernel.
std::unique_ptr<Device> open_checked_gpu(int index, const Path& cache, Log& log);

}  // namespace prune
