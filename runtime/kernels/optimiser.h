#pragma once

#include "runtime/kernels/lowering.h"

namespace prune::kernels {

/// Refers to its first three arguments.
std::unique_ptr<Optimiser> make_optimiser(KernelDevice& device, const Graph& graph,
                                          const Lowering& lowering, const UpdateRule& rule);

}  // namespace prune::kernels
