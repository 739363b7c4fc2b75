#include "runtime/cuda/launch.h"
#include "runtime/cuda/threads.h"

namespace prune::cuda {
namespace {

constexpr uint32_t kThreadsPerBlock = 256;

template <class Work>
__global__ void __launch_bounds__(kThreadsPerBlock) run_threads(const Work work, uint32_t threads) {
  const uint32_t thread = blockIdx.x * kThreadsPerBlock + threadIdx.x;
  if (thread < threads) work(thread);
}

struct Queue {
  cudaStream_t stream;

  template <class Work>
  void operator()(const Work& work, uint32_t threads) const {
    run_threads<<<(threads - 1) / kThreadsPerBlock + 1, kThreadsPerBlock, 0, stream>>>(work,
                                                                                       threads);
  }
};

}  // namespace

cudaError_t launch_elements(const kernels::body::Body& body, const kernels::Views& views,
                            cudaStream_t stream) {
  std::visit([&](const auto& f) { start_threads(f, views, Queue{stream}); }, body);
  return cudaGetLastError();
}

}  // namespace prune::cuda
