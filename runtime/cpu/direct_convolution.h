#pragma once

#include "runtime/engine/convolution.h"

namespace prune::cpu {

engine::Candidate direct_candidate(engine::Backend& backend, engine::ConvolutionProblem problem);

/// The channels in one block of oneDNN's preferred layout on this processor.
int native_lanes();
std::string onednn_version();
/// As vector_instructions names them; "unknown" off x86.
std::string onednn_instructions();

}  // namespace prune::cpu
