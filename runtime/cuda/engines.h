#pragma once
// The engines of cuDNN's graph API: those of heuristic mode A in its order, then the fallbacks.
//
// A ranking holds an engine many times, in different configurations. The first is engine_NN. A
// later one matters only under a workspace limit, so it is kept, as engine_NN_2 and so on, only if
// it needs less than those before. Engines that are less precise than `math` allows are left out.

#include "runtime/cuda/descriptor.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

constexpr std::string_view kEnginePrefix = "engine_";

std::vector<Method> engine_algorithms(const Gpu& gpu, const kernels::ConvolutionProblem& problem,
                                      Math math);

/// The same for a GPU that is known only by its device properties.
std::vector<Algorithm> predicted_engines(const Descriptor& properties,
                                         const kernels::ConvolutionProblem& problem, Math math);

}  // namespace prune::cuda
