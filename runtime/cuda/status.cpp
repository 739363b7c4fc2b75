#include "runtime/cuda/status.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/execution.h"

namespace prune::cuda {
namespace {

/// A fault in a kernel spoils the context, and then every later call fails too.
bool gpu_is_usable() {
  cudaGetLastError();
  return cudaDeviceSynchronize() == cudaSuccess;
}

/// The first line of the condition that cuDNN last found false, if it recorded one.
std::string cudnn_detail() {
  std::array<char, 512> text{};
  cudnnGetLastErrorString(text.data(), text.size() - 1);
  const std::string line(text.begin(), std::find_if(text.begin(), text.end(), [](char letter) {
                           return letter == '\n' || letter == '\0';
                         }));
  return line.empty() ? line : " (" + line + ")";
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it as its own.
  const std::string what = fmt::format("{}: {}", doing, cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(what);
  throw std::runtime_error(what);
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string what = fmt::format("{}: {}", doing, cublasGetStatusName(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(what);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) throw Unsupported(what);
  throw std::runtime_error(what);
}

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string what =
      fmt::format("{}: {}{}", doing, cudnnGetErrorString(status), cudnn_detail());
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED) {
    throw OutOfMemory(what);
  }
  const int category = CUDNN_STATUS_CATEGORY(static_cast<int>(status));
  // Some algorithms call a shape that they cannot run a bad parameter, or fail only to launch.
  if (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM ||
      (category >= CUDNN_STATUS_INTERNAL_ERROR && gpu_is_usable())) {
    throw Unsupported(what);
  }
  throw std::runtime_error(what);
}

}  // namespace prune::cuda
