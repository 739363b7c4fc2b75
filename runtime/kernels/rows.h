#pragma once

#include "runtime/kernels/kernel_device.h"

namespace prune::kernels {

/// Rows that the same device's Gram can add.
std::unique_ptr<Rows> sample_patches(KernelDevice& device, const View& view, const Window& window,
                                     std::span<const Position> positions);

}  // namespace prune::kernels
