#pragma once

#include "runtime/cuda/gpu.h"
#include "runtime/kernels/kernel_device.h"

namespace prune::cuda {

/// Not cleared. It may be dropped while queued work still uses it. Throws OutOfMemory.
kernels::Buffer allocate_bytes(const Gpu& gpu, int64_t bytes);

/// Scratch memory that is kept between uses. The pointer and its size change only together.
class Workspace {
 public:
  explicit Workspace(const Gpu& gpu) : gpu_(gpu) {}

  /// Valid until the next call. If it throws OutOfMemory, the workspace is empty and usable.
  float* at_least(int64_t bytes);
  /// Whoever holds this keeps the present memory valid, however the workspace grows.
  kernels::Buffer held() const { return memory_; }

 private:
  const Gpu& gpu_;
  kernels::Buffer memory_;
  int64_t bytes_ = 0;
};

}  // namespace prune::cuda
