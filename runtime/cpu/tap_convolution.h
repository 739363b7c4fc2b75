#pragma once

#include <optional>

#include "runtime/kernels/kernel_device.h"

namespace prune::cpu {

/// A matrix product for each tap, over only the pixels at which it reads the input. It is offered
/// for a forward pass whose taps mostly read padding, as a wide dilation's do on a small map.
std::optional<kernels::Candidate> tap_candidate(kernels::KernelDevice& device,
                                                const kernels::ConvolutionProblem& problem);

}  // namespace prune::cpu
