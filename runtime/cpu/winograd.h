#pragma once

#include <vector>

#include "runtime/kernels/convolution.h"

namespace prune::cpu {

/// A candidate, and its time relative to direct convolution by a fixed rule.
struct RatedCandidate {
  kernels::Candidate candidate;
  double relative_time = 1;
};

/// F(4×4, 3×3), F(2×2, 3×3), and F(4, 3) along one axis, in layouts of `lanes` going forward.
std::vector<RatedCandidate> winograd_candidates(kernels::KernelDevice& device,
                                                kernels::ConvolutionProblem problem, int lanes);

}  // namespace prune::cpu
