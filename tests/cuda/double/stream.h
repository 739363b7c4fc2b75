#pragma once
// What the parts of the double share.

#include <functional>

#include "runtime/kernels/view.h"
#include "tests/cuda/double/double.h"

namespace prune::testing::pretend {

inline void require(bool condition, const char* fault) {
  if (!condition) throw Misuse(fault);
}

/// That the range lies within one live allocation. `what` names it in the message.
void require_device(const void* start, int64_t bytes, const std::string& what);

// The double remembers whether halves or floats were last written to each place, and rejects
// reading them as the other. Both of these also require device memory.
void will_read(const kernels::View& values, const std::string& what);
void will_write(const kernels::View& values, const std::string& what);

inline kernels::View numbers(const void* data, int64_t count, bool halves) {
  return {
      static_cast<float*>(const_cast<void*>(data)), 1, {static_cast<int>(count), 1, 1}, 1, halves};
}

/// The work is done when the host waits for it. `stream` must be one that was created.
void enqueue(cudaStream_t stream, std::function<void()> work);

/// What a cuDNN or cuBLAS handle points to.
struct LibraryHandle {
  cudaStream_t stream = nullptr;
};

inline LibraryHandle& library_handle(void* handle) {
  require(handle != nullptr, "a null handle");
  return *static_cast<LibraryHandle*>(handle);
}

}  // namespace prune::testing::pretend
