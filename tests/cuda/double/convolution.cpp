#include "tests/cuda/double/convolution.h"

#include <cstring>

namespace prune::testing::pretend {
namespace {

/// Calls visit(x's offset, w's, y's) for every product in the forward sum.
template <class Visit>
void for_each_product(const Job& job, Visit visit) {
  const auto [filters, depth, rows, columns] = job.w.dims;
  const auto &xs = job.x.strides, &ws = job.w.strides, &ys = job.y.strides;
  const int64_t filters_in_group = filters / (job.x.dims[1] / depth);
  const int64_t area = job.y.dims[2] * job.y.dims[3];
  for (int64_t place = 0; place < job.y.dims[0] * area; ++place) {
    const int64_t n = place / area, p = place % area / job.y.dims[3], q = place % job.y.dims[3];
    for (int64_t tap = 0; tap < rows * columns; ++tap) {
      const int64_t r = tap / columns, s = tap % columns;
      const int64_t h = p * job.stride[0] - job.pad[0] + r * job.dilation[0];
      const int64_t v = q * job.stride[1] - job.pad[1] + s * job.dilation[1];
      if (h < 0 || h >= job.x.dims[2] || v < 0 || v >= job.x.dims[3]) continue;
      for (int64_t k = 0; k < filters; ++k) {
        const int64_t x = n * xs[0] + k / filters_in_group * depth * xs[1] + h * xs[2] + v * xs[3];
        const int64_t w = k * ws[0] + r * ws[2] + s * ws[3];
        const int64_t y = n * ys[0] + k * ys[1] + p * ys[2] + q * ys[3];
        for (int64_t c = 0; c < depth; ++c) visit(x + c * xs[1], w + c * ws[1], y);
      }
    }
  }
}

void convolve(const Job& job) {
  const Strided& result = std::array{&job.y, &job.x, &job.w}[static_cast<int>(job.direction)][0];
  std::vector<double> sums(result.size());
  for_each_product(job, [&](int64_t x, int64_t w, int64_t y) {
    switch (job.direction) {
      case Direction::forward: sums[y] += job.x.data[x] * job.w.data[w]; break;
      case Direction::backward_data: sums[x] += job.y.data[y] * job.w.data[w]; break;
      case Direction::backward_filter: sums[w] += job.y.data[y] * job.x.data[x]; break;
    }
  });
  for (int64_t i = 0; i < result.size(); ++i) {
    result.data[i] =
        static_cast<float>(job.alpha * sums[i] + (job.beta == 0 ? 0 : job.beta * result.data[i]));
  }
}

bool is_aligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 16 == 0; }

}  // namespace

cudnnStatus_t submit(cudnnHandle_t handle, const Job& job) {
  for (const Strided* tensor : {&job.x, &job.w, &job.y}) {
    int64_t last = 0;
    for (int i = 0; i < 4; ++i) last += (tensor->dims[i] - 1) * tensor->strides[i];
    require(last + 1 == tensor->size(), "a tensor that is not dense");
    require_device(tensor->data, 4 * tensor->size(), "a convolution's tensor");
    require(is_aligned(tensor->data), "a misaligned tensor");
  }
  require(job.x.data != job.y.data, "a convolution in place");
  require_device(job.workspace, job.call.workspace_bytes, "the workspace");
  require(is_aligned(job.workspace), "a misaligned workspace");
  if (auto& failures = machine().convolution_failures; !failures.empty()) {
    const cudnnStatus_t failure = failures.front();
    failures.pop_front();
    return failure;
  }
  machine().convolutions.push_back(job.call);
  enqueue(library_handle(handle).stream, [job] {
    // Spoils anything that the caller left there.
    if (job.call.workspace_bytes > 0) std::memset(job.workspace, 0xFF, job.call.workspace_bytes);
    convolve(job);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace prune::testing::pretend
