#pragma once

#include "runtime/cuda/module.h"

namespace prune::cuda {

/// The module at ../lib/prune from the program, or where it was installed. It stays loaded. Throws
/// InputError if it was not built, or if NVIDIA's libraries are missing.
const Module& load_module();

}  // namespace prune::cuda
