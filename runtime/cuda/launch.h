#pragma once

#include <cuda_runtime_api.h>

#include "runtime/kernels/bodies.h"

namespace prune::cuda {

/// Queues the body for each element of views[0], which must have some.
cudaError_t launch_elements(const kernels::body::Body& body, const kernels::Views& views,
                            cudaStream_t stream);

}  // namespace prune::cuda
