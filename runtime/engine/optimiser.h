#pragma once

#include "runtime/engine/lowering.h"

namespace prune::engine {

/// Refers to its first three arguments.
std::unique_ptr<Optimiser> make_optimiser(Backend& backend, const Graph& graph,
                                          const Lowering& lowering, const UpdateRule& rule);

}  // namespace prune::engine
