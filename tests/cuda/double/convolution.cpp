#include "tests/cuda/double/convolution.h"

#include <algorithm>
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

const Strided& result_of(const Job& job) {
  return *std::array{&job.y, &job.x, &job.w}[static_cast<int>(job.direction)];
}

/// `place` is an offset in `y`.
double applied(const Pointwise& operation, double value, const Strided& y, int64_t place) {
  if (operation.mode == CUDNN_POINTWISE_RELU_FWD) return std::clamp(value, 0.0, operation.cap);
  if (operation.mode == CUDNN_POINTWISE_SWISH_FWD) return value / (1 + std::exp(-value));
  const Strided& term = operation.term;
  int64_t offset = 0;
  for (int i = 0; i < 4; ++i)
    offset += place / y.strides[i] % y.dims[i] % term.dims[i] * term.strides[i];
  return value + term.values().load(offset);
}

void convolve(const Job& job, double mistake) {
  const Strided& result = result_of(job);
  const kernels::View xs = job.x.values(), ws = job.w.values(), ys = job.y.values();
  std::vector<double> sums(result.size());
  for_each_product(job, [&](int64_t x, int64_t w, int64_t y) {
    switch (job.direction) {
      case Direction::forward: sums[y] += xs.load(x) * ws.load(w); break;
      case Direction::backward_data: sums[x] += ys.load(y) * ws.load(w); break;
      case Direction::backward_filter: sums[w] += ys.load(y) * xs.load(x); break;
    }
  });
  for (int64_t i = 0; i < result.size(); ++i) {
    double value = job.alpha * sums[i] + (job.beta == 0 ? 0 : job.beta * result.values().load(i));
    for (const Pointwise& operation : job.after) value = applied(operation, value, result, i);
    result.values().store(i, static_cast<float>(value + mistake));
  }
}

bool is_aligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 16 == 0; }

}  // namespace

cudnnStatus_t submit(cudnnHandle_t handle, const Job& job) {
  std::vector tensors{&job.x, &job.w, &job.y};
  for (const Pointwise& operation : job.after) {
    if (operation.mode == CUDNN_POINTWISE_ADD) tensors.push_back(&operation.term);
  }
  for (const Strided* tensor : tensors) {
    require(tensor->halves == job.x.halves, "a tensor of a wrong data type");
    int64_t last = 0;
    for (int i = 0; i < 4; ++i) last += (tensor->dims[i] - 1) * tensor->strides[i];
    require(last + 1 == tensor->size(), "a tensor that is not dense");
    if (tensor != &result_of(job)) will_read(tensor->values(), "a convolution's tensor");
    require(is_aligned(tensor->data), "a misaligned tensor");
  }
  will_write(result_of(job).values(), "a convolution's tensor");
  require(job.x.data != job.y.data, "a convolution in place");
  require_device(job.workspace, job.call.workspace_bytes, "the workspace");
  require(is_aligned(job.workspace), "a misaligned workspace");
  if (auto& failures = machine().convolution_failures; !failures.empty()) {
    const cudnnStatus_t failure = failures.front();
    failures.pop_front();
    return failure;
  }
  machine().convolutions.push_back(job.call);
  enqueue(library_handle(handle).stream, [job, mistake = machine().wrong_results-- > 0 ? 1 : 0] {
    // Spoils anything that the caller left there.
    if (job.call.workspace_bytes > 0) std::memset(job.workspace, 0xFF, job.call.workspace_bytes);
    convolve(job, mistake);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace prune::testing::pretend
