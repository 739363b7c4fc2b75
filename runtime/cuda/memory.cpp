#include "runtime/cuda/memory.h"

#include <algorithm>

namespace prune::cuda {

kernels::Buffer allocate_bytes(const Gpu& gpu, int64_t bytes) {
  // A request for nothing would give a null pointer, which means "absent" in a View.
  const size_t size = std::max<int64_t>(bytes, 1);
  cudaStream_t stream = gpu.stream();
  void* memory = nullptr;
  const cudaError_t status =
      gpu.has_memory_pool() ? cudaMallocAsync(&memory, size, stream) : cudaMalloc(&memory, size);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw OutOfMemory(bytes);
  }
  check(status, "allocating GPU memory");
  return {static_cast<float*>(memory), [&gpu](float* unwanted) {
            if (gpu.has_memory_pool()) {
              cudaFreeAsync(unwanted, gpu.stream());
            } else {
              // cudaFree does not promise to wait for the work that uses the memory.
              cudaStreamSynchronize(gpu.stream());
              cudaFree(unwanted);
            }
          }};
}

float* Workspace::at_least(int64_t bytes) {
  if (bytes > bytes_) {
    // The old memory goes first, since the two may not fit together.
    memory_ = nullptr;
    bytes_ = 0;
    memory_ = allocate_bytes(gpu_, bytes);
    bytes_ = bytes;
  }
  return memory_.get();
}

}  // namespace prune::cuda
