#pragma once

#include <map>
#include <vector>

#include "runtime/cpu/winograd.h"
#include "runtime/kernels/kernel_device.h"

namespace prune::cpu {

/// Orders the CPU's convolution algorithms: by a fixed rule where a run must be repeatable, and
/// otherwise by measuring each problem once.
class AlgorithmChoice {
 public:
  explicit AlgorithmChoice(kernels::KernelDevice& device) : device_(device) {}

  std::vector<kernels::Candidate> ordered(const kernels::ConvolutionProblem& problem,
                                          const Execution& execution);

 private:
  /// Among the first `count`.
  size_t fastest(const kernels::ConvolutionProblem& problem,
                 const std::vector<RatedCandidate>& rated, size_t count) const;

  kernels::KernelDevice& device_;
  std::map<std::vector<int>, size_t> measured_;
};

}  // namespace prune::cpu
