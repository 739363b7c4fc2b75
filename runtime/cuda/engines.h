#pragma once
// The engines of cuDNN's graph API, as algorithms that a user can name.
//
// A ranking holds an engine many times, in different configurations. The first is engine_NN. A
// later one matters only under a workspace limit, so it is kept, as engine_NN_2 and so on, only if
// it needs less than those before.

#include "runtime/cuda/ranking.h"

namespace prune::cuda {

/// For the convolution alone.
std::vector<Method> bare_engines(Asked asked, const kernels::ConvolutionProblem& problem,
                                 Math math);

/// Those that fuse all of the problem come first. If the heuristic ranks none, those that leave out
/// the activation follow, and the bare ones always do. Fallbacks come last.
std::vector<Method> fused_engines(Asked asked, const kernels::ConvolutionProblem& problem,
                                  Math math);

/// The fusions that can differ for a problem, the fullest first.
std::vector<Fusion> fusions_of(const kernels::ConvolutionProblem& problem);

}  // namespace prune::cuda
