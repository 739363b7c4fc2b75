#pragma once

#include "runtime/cpu/view.h"
#include "runtime/device.h"

namespace prune::cpu {

std::unique_ptr<Rows> sample_patches(const View& view, const Window& window,
                                     std::span<const Position> positions);

/// An accumulator for the rows that sample_patches gives.
std::unique_ptr<Gram> make_gram(int x_columns, int y_columns);

}  // namespace prune::cpu
