#include "runtime/cuda/gpu.h"

#include <cstdint>

#include "runtime/error.h"

namespace prune::cuda {
namespace {

std::string dotted_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string dotted_library_version(int version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

int version_from(cudaError_t (*ask)(int*)) {
  int version = 0;
  check(ask(&version), "asking CUDA's version");
  return version;
}

void require_gpu(int index) {
  const int driver = version_from(cudaDriverGetVersion);
  if (driver == 0) refuse("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    refuse("the NVIDIA driver is too old: it supports CUDA {}, and this build uses CUDA {}",
           dotted_cuda_version(driver), dotted_cuda_version(CUDART_VERSION));
  }
  if (status != cudaSuccess && status != cudaErrorNoDevice)
    refuse("the NVIDIA driver cannot be used: {}", cudaGetErrorString(status));
  if (count == 0) refuse("the NVIDIA driver finds no GPU");
  if (index < 0 || index >= count)
    refuse("there is no GPU {}: this machine has {}, numbered from 0", index, count);
}

/// Says whether the GPU has a pool. By default one gives its memory back at every wait.
bool keep_pool_memory(int index) {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, index),
        "asking about memory pools");
  if (supported == 0) return false;
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, index), "finding the memory pool");
  uint64_t threshold = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "setting up the memory pool");
  return true;
}

}  // namespace

Gpu::Gpu(int index) : index_(index) {
  require_gpu(index);
  check(cudaSetDevice(index), "selecting the GPU");
  check(cudaGetDeviceProperties(&properties_, index), "asking about the GPU");
  memory_pool_ = keep_pool_memory(index);
  stream_ = create(cudaStreamCreate, cudaStreamDestroy, "creating a stream");
  start_ = create(cudaEventCreate, cudaEventDestroy, "creating an event");
  stop_ = create(cudaEventCreate, cudaEventDestroy, "creating an event");
  cudnn_ = create(cudnnCreate, cudnnDestroy, "starting cuDNN");
  check(cudnnSetStream(cudnn(), stream()), "giving cuDNN its stream");
  cublas_ = create(cublasCreate, cublasDestroy, "starting cuBLAS");
  check(cublasSetStream(cublas(), stream()), "giving cuBLAS its stream");
  // Unlike cuDNN's default, cuBLAS's never rounds to TF32. The flag keeps all sums of halves in
  // float.
  check(cublasSetMathMode(
            cublas(), static_cast<cublasMath_t>(CUBLAS_DEFAULT_MATH |
                                                CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)),
        "setting cuBLAS's math");
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the tests' double of this call can throw.
Gpu::~Gpu() { cudaStreamSynchronize(stream()); }

DeviceDescription Gpu::description() const {
  int cublas_version = 0;
  check(cublasGetVersion(cublas(), &cublas_version), "asking cuBLAS's version");
  return {.kind = DeviceDescription::Kind::cuda,
          .name = properties_.name,
          .compute_capability = fmt::format("{}.{}", properties_.major, properties_.minor),
          .driver = dotted_cuda_version(version_from(cudaDriverGetVersion)),
          .cuda = dotted_cuda_version(version_from(cudaRuntimeGetVersion)),
          .cudnn = cudnn_version(),
          .cublas = dotted_library_version(cublas_version),
          .memory_pool = memory_pool_};
}

void Gpu::wait() const { check(cudaStreamSynchronize(stream()), "waiting for the GPU"); }

double Gpu::timed(const std::function<void()>& work) const {
  check(cudaEventRecord(start_.get(), stream()), "recording an event");
  work();
  check(cudaEventRecord(stop_.get(), stream()), "recording an event");
  check(cudaEventSynchronize(stop_.get()), "waiting for the GPU");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "reading the events");
  return milliseconds;
}

Owned<cudaGraphExec_t> Gpu::captured(const std::function<void()>& work) const {
  constexpr const char* kDoing = "capturing a CUDA graph";
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), kDoing);
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  // The stream is unusable until the capture ends, even if that has failed.
  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream(), &graph);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(graph, cudaGraphDestroy);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check(status, kDoing);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, 0), kDoing);
  return {executable, cudaGraphExecDestroy};
}

std::string Gpu::pci_address() const {
  return fmt::format("{:08x}:{:02x}:{:02x}.0", properties_.pciDomainID, properties_.pciBusID,
                     properties_.pciDeviceID);
}

std::string cudnn_version() { return dotted_library_version(static_cast<int>(cudnnGetVersion())); }

}  // namespace prune::cuda
