#pragma once

#include "runtime/engine/backend.h"

namespace prune::engine {

/// Rows that the same backend's Gram can add.
std::unique_ptr<Rows> sample_patches(Backend& backend, const View& view, const Window& window,
                                     std::span<const Position> positions);

}  // namespace prune::engine
