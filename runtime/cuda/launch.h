#pragma once

#include <cuda_runtime_api.h>

#include "runtime/engine/bodies.h"

namespace prune::cuda {

/// Queues body::run_element for each element of views[0], which must have some.
cudaError_t launch_elements(const engine::body::Body& body, const engine::Views& views,
                            cudaStream_t stream);

}  // namespace prune::cuda
