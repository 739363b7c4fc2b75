#pragma once
// Failures as exceptions: Unsupported or OutOfMemory where the GPU is still usable, and a plain
// runtime_error where it may not be. `doing` says what failed.

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <memory>
#include <type_traits>

namespace prune::cuda {

void check(cudaError_t status, const char* doing);
void check(cublasStatus_t status, const char* doing);
void check(cudnnStatus_t status, const char* doing);

/// Holds one of NVIDIA's opaque pointers.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle, class Status>
Owned<Handle> create(Status (*make)(Handle*), Status (*destroy)(Handle), const char* doing) {
  Handle handle = nullptr;
  check(make(&handle), doing);
  return {handle, destroy};
}

}  // namespace prune::cuda
