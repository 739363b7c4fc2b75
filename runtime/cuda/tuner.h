#pragma once

#include "runtime/cuda/ranking.h"

namespace prune::cuda {

constexpr std::string_view kMeasuredAlgorithm = "measured";

/// Runs the heuristics' best few configurations of each fusion, checks each one's result, and gives
/// the fastest. None if no engine works. The winner is kept in the device's cache folder.
std::optional<Method> fastest_engine(kernels::KernelDevice& device, const Gpu& gpu,
                                     const kernels::ConvolutionProblem& problem,
                                     const Execution& execution);

}  // namespace prune::cuda
