#pragma once
// One convolution in the terms of cuDNN's graph API.

#include "runtime/cuda/descriptor.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

/// `handle` is null where there is no GPU.
Descriptor operation_graph(const kernels::ConvolutionProblem& problem, cudnnHandle_t handle);

/// Queues a plan that was made for such a graph.
void run_plan(cudnnHandle_t handle, const Descriptor& plan, const Pointers& memory);

}  // namespace prune::cuda
