#pragma once

#include <functional>
#include <map>
#include <string>

#include "runtime/cuda/status.h"
#include "runtime/description.h"

namespace prune::cuda {

/// One GPU, its one stream, and the libraries' handles on that stream.
class Gpu {
 public:
  /// Throws InputError where there is no such GPU, saying why.
  explicit Gpu(int index);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  /// Each makes this the calling thread's current GPU, which every use of the result needs.
  cudaStream_t stream() const { return selected(stream_); }
  cudnnHandle_t cudnn() const { return selected(cudnn_); }
  cublasHandle_t cublas() const { return selected(cublas_); }

  bool has_memory_pool() const { return memory_pool_; }
  bool has_tf32() const { return properties_.major >= 8; }
  DeviceDescription description() const;
  std::string pci_address() const;
  int64_t memory_bytes() const { return static_cast<int64_t>(properties_.totalGlobalMem); }
  int64_t cache_bytes() const { return properties_.l2CacheSize; }

  void wait() const;
  /// The milliseconds between events on either side of the work that `work` queues.
  double timed(const std::function<void()>& work) const;
  /// What `work` queues, as a CUDA graph, which has not run yet. Throws if it cannot be captured.
  Owned<cudaGraphExec_t> captured(const std::function<void()>& work) const;

 private:
  template <class Object>
  Object* selected(const std::shared_ptr<Object>& handle) const {
    // A failure here is a spoilt context, which the call that uses the handle reports.
    cudaSetDevice(index_);
    return handle.get();
  }

  int index_;
  cudaDeviceProp properties_{};
  bool memory_pool_ = false;
  Owned<cudaStream_t> stream_;
  Owned<cudaEvent_t> start_;
  Owned<cudaEvent_t> stop_;
  Owned<cudnnHandle_t> cudnn_;
  Owned<cublasHandle_t> cublas_;
};

/// Of the library that was loaded. It needs no GPU.
std::string cudnn_version();

}  // namespace prune::cuda
