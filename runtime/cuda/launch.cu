#include <algorithm>

#include "runtime/cuda/launch.h"

namespace prune::cuda {
namespace {

constexpr int kThreadsPerBlock = 256;
/// Enough to fill any GPU many times over. Beyond it, a thread takes several elements.
constexpr int64_t kMostBlocks = 1 << 16;

template <class F>
__global__ void __launch_bounds__(kThreadsPerBlock)
    run_elements(const F body, const kernels::Views views, int64_t count) {
  const int64_t step = int64_t{gridDim.x} * kThreadsPerBlock;
  for (int64_t i = int64_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x; i < count; i += step)
    kernels::body::run_element(body, views, i);
}

template <class F>
void launch_one(const F& body, const kernels::Views& views, cudaStream_t stream) {
  const int64_t count = views[0].size();
  const auto blocks =
      static_cast<unsigned>(std::min((count - 1) / kThreadsPerBlock + 1, kMostBlocks));
  run_elements<<<blocks, kThreadsPerBlock, 0, stream>>>(body, views, count);
}

}  // namespace

cudaError_t launch_elements(const kernels::body::Body& body, const kernels::Views& views,
                            cudaStream_t stream) {
  std::visit([&](const auto& f) { launch_one(f, views, stream); }, body);
  return cudaGetLastError();
}

}  // namespace prune::cuda
