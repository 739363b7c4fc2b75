#pragma once
// What cuDNN's named algorithms and its engines have in common.

#include "runtime/kernels/kernel_device.h"

namespace prune::cuda {

/// The libraries take their scaling factors by address.
constexpr float kOne = 1;
constexpr float kZero = 0;

/// The memory of one call. The filters have the layout of x.
struct Pointers {
  float* x;
  float* filters;
  float* y;
  float* workspace;
};

/// One of cuDNN's ways to run one problem.
struct Method {
  Algorithm algorithm;
  /// Queues the work. Empty for one that is refused.
  std::function<void(const Pointers&)> call{};
};

/// Its pass finds the workspace, and keeps the filters in the layout that cuDNN expects.
kernels::Candidate candidate_of(kernels::KernelDevice& device,
                                const kernels::ConvolutionProblem& problem, const Method& method);

inline int layout_of(const Execution& execution) {
  return execution.channels_last ? kernels::kChannelsLast : kernels::kChannelsFirst;
}

}  // namespace prune::cuda
