#pragma once

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

/// Every algorithm of cuDNN's legacy API for the problem's direction, in its heuristic's order.
std::vector<Method> named_algorithms(const Gpu& gpu, const kernels::ConvolutionProblem& problem,
                                     Math math);

}  // namespace prune::cuda
