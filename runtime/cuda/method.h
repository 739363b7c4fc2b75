#pragma once
// What cuDNN's named algorithms and its engines have in common.

#include "runtime/kernels/kernel_device.h"

namespace prune::cuda {

/// The libraries take their scaling factors by address.
constexpr float kOne = 1;
constexpr float kZero = 0;

/// The memory of one call. The filters have the layout of x, and the bias its precision.
struct Pointers {
  float* x;
  float* filters;
  float* y;  ///< Also the other term of a fused sum.
  float* workspace;
  float* bias = nullptr;

  bool operator==(const Pointers&) const = default;
};

/// How much of a problem cuDNN does in the convolution's own launch.
enum class Fusion { none, sum_and_bias, all };

/// What that leaves, as Algorithm::unfused has it.
std::string left_by(Fusion fusion, const kernels::ConvolutionProblem& problem);

/// One of cuDNN's ways to run one problem.
struct Method {
  Algorithm algorithm;
  /// Queues the work. Empty for one that is refused. Each copy binds its own memory.
  std::function<void(const Pointers&)> call{};
  Fusion fusion = Fusion::none;
};

/// Its pass finds the workspace, keeps the weights as cuDNN expects them, and does what is not
/// fused.
kernels::Candidate candidate_of(kernels::KernelDevice& device,
                                const kernels::ConvolutionProblem& problem, const Method& method);

inline int layout_of(const Execution& execution) {
  return execution.halves          ? kernels::kHalvesLast
         : execution.channels_last ? kernels::kChannelsLast
                                   : kernels::kChannelsFirst;
}

inline bool is_in_halves(const kernels::ConvolutionProblem& problem) {
  return problem.input_layout == kernels::kHalvesLast;
}

}  // namespace prune::cuda
