#pragma once
// One convolution, and what is fused into it, in the terms of cuDNN's graph API.

#include "runtime/cuda/descriptor.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

/// `handle` is null where there is no GPU.
Descriptor operation_graph(const kernels::ConvolutionProblem& problem, Fusion fusion,
                           cudnnHandle_t handle);

/// The memory for a plan that was made for such a graph.
Descriptor variant_pack(const Pointers& memory, bool adds);

}  // namespace prune::cuda
