#pragma once
// One convolution, and what is fused into it, in the terms of cuDNN's graph API.

#include "runtime/cuda/descriptor.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

/// `handle` is null where there is no GPU.
Descriptor operation_graph(const kernels::ConvolutionProblem& problem, Fusion fusion,
                           cudnnHandle_t handle);

/// What such a graph reads besides its input, filters and bias.
struct Bindings {
  bool addend;
  bool ramp;  ///< The two numbers of a hard swish.
};

Bindings bindings_of(const kernels::ConvolutionProblem& problem, Fusion fusion);

/// The memory for a plan that was made for such a graph.
Descriptor variant_pack(const Pointers& memory, Bindings bindings);

}  // namespace prune::cuda
