#pragma once

#include "runtime/kernels/kernel_device.h"

namespace prune::kernels {

/// Rows that the same device's Gram can add.
std::unique_ptr<Rows> sample_patches(KernelDevice& device, const View& view, const Window& window,
                                     std::span<const Position> positions);

/// A copy, with each image in NCHW order.
std::unique_ptr<Rows> images_as_rows(KernelDevice& device, const View& images);
View rows_as_images(const Rows& rows, const Shape& shape);

}  // namespace prune::kernels
