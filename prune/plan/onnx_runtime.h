#pragma once

#include "prune/plan/runtimes.h"

namespace prune {

/// ONNX Runtime's CPU provider, on as many threads as `device`. Throws InputError if it is not
/// found.
std::unique_ptr<Runtime> open_onnx_runtime(const Device& device, int batch);

}  // namespace prune
