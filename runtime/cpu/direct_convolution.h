#pragma once

#include "runtime/kernels/convolution.h"

namespace prune::cpu {

kernels::Candidate direct_candidate(kernels::KernelDevice& device,
                                    kernels::ConvolutionProblem problem);

/// The channels in one block of oneDNN's preferred layout on this processor.
int native_lanes();
std::string onednn_version();
/// As vector_instructions names them; "unknown" off x86.
std::string onednn_instructions();

}  // namespace prune::cpu
