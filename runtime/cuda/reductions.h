#pragma once

#include "runtime/cuda/gpu.h"
#include "runtime/kernels/bodies.h"

namespace prune::cuda {

/// Queues a softmax, its gradient or a global pooling in cuDNN, whose threads share each line where
/// our bodies would give it to one. Returns false, having done nothing, for any other body.
bool reduce_in_cudnn(const Gpu& gpu, const kernels::body::Body& body, const kernels::Views& views);

}  // namespace prune::cuda
