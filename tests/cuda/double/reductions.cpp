// cuDNN's softmax and pooling.

#include <algorithm>

#include "tests/cuda/double/convolution.h"

namespace prune::testing::pretend {
namespace {

/// Checks the memory, and queues work(the offset of each line's first value).
void for_each_line(cudnnHandle_t handle, cudnnSoftmaxMode_t mode, const Strided& result,
                   const std::vector<Strided>& operands, const std::function<void(int64_t)>& work) {
  require(mode == CUDNN_SOFTMAX_MODE_CHANNEL && result.dims[3] == 1,
          "a softmax that the double lacks");
  for (const Strided& operand : operands) will_read(operand.values(), "a softmax's tensor");
  will_write(result.values(), "a softmax's tensor");
  ++machine().reductions;
  enqueue(library_handle(handle).stream, [result, work] {
    for (int64_t n = 0; n < result.dims[0]; ++n) {
      for (int64_t h = 0; h < result.dims[2]; ++h)
        work(n * result.strides[0] + h * result.strides[2]);
    }
  });
}

void require_overwriting(const void* alpha, const void* beta) {
  require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
          "factors that the double lacks");
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t x_tensor, const void* x_data,
                                  const void* beta, cudnnTensorDescriptor_t y_tensor,
                                  void* y_data) {
  require_overwriting(alpha, beta);
  require(algorithm != CUDNN_SOFTMAX_FAST, "a softmax that can overflow");
  const Strided x = read_tensor(x_tensor, x_data), y = read_tensor(y_tensor, y_data);
  for_each_line(handle, mode, y, {x}, [=](int64_t first) {
    const int64_t step = x.strides[1], end = first + x.dims[1] * step;
    double peak = -INFINITY, total = 0;
    for (int64_t i = first; i < end; i += step) peak = std::max<double>(peak, x.data[i]);
    for (int64_t i = first; i < end; i += step) total += std::exp(x.data[i] - peak);
    for (int64_t i = first; i < end; i += step) {
      const double logarithm = x.data[i] - peak - std::log(total);
      y.data[i] =
          static_cast<float>(algorithm == CUDNN_SOFTMAX_LOG ? logarithm : std::exp(logarithm));
    }
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                   cudnnSoftmaxMode_t mode, const void* alpha,
                                   cudnnTensorDescriptor_t y_tensor, const void* y_data,
                                   cudnnTensorDescriptor_t dy_tensor, const void* dy_data,
                                   const void* beta, cudnnTensorDescriptor_t dx_tensor,
                                   void* dx_data) {
  require_overwriting(alpha, beta);
  const Strided y = read_tensor(y_tensor, y_data), dy = read_tensor(dy_tensor, dy_data),
                dx = read_tensor(dx_tensor, dx_data);
  const bool is_log = algorithm == CUDNN_SOFTMAX_LOG;
  for_each_line(handle, mode, dx, {y, dy}, [=](int64_t first) {
    const int64_t step = y.strides[1], end = first + y.dims[1] * step;
    double total = 0;
    for (int64_t i = first; i < end; i += step) total += dy.data[i] * (is_log ? 1 : y.data[i]);
    for (int64_t i = first; i < end; i += step)
      dx.data[i] = static_cast<float>(is_log ? dy.data[i] - std::exp(y.data[i]) * total
                                             : y.data[i] * (dy.data[i] - total));
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t window,
                                  const void* alpha, cudnnTensorDescriptor_t x_tensor,
                                  const void* x_data, const void* beta,
                                  cudnnTensorDescriptor_t y_tensor, void* y_data) {
  require_overwriting(alpha, beta);
  const Strided x = read_tensor(x_tensor, x_data), y = read_tensor(y_tensor, y_data);
  cudnnPoolingMode_t mode{};
  cudnnNanPropagation_t nans{};
  int v[6];
  cudnnGetPooling2dDescriptor(window, &mode, &nans, v, v + 1, v + 2, v + 3, v + 4, v + 5);
  cudnnGetPooling2dForwardOutputDim(window, x_tensor, v, v + 1, v + 2, v + 3);
  require(std::equal(v, v + 4, y.dims.begin()) && v[2] * v[3] == 1, "a pooling that is not global");
  require(x.halves == y.halves, "a tensor of a wrong data type");
  will_read(x.values(), "a pooling's tensor");
  will_write(y.values(), "a pooling's tensor");
  ++machine().reductions;
  enqueue(library_handle(handle).stream, [=] {
    const int64_t area = x.dims[2] * x.dims[3];
    for (int64_t i = 0; i < y.size(); ++i) {
      const int64_t first = i / x.dims[1] * x.strides[0] + i % x.dims[1] * x.strides[1];
      double peak = -INFINITY, total = 0;
      for (int64_t k = 0; k < area; ++k) {
        const double value = x.values().load(first + k * x.strides[3]);
        peak = std::max(peak, value);
        total += value;
      }
      y.values().store(
          i,
          static_cast<float>(mode == CUDNN_POOLING_MAX ? peak : total / static_cast<double>(area)));
    }
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // extern "C"

}  // namespace prune::testing::pretend
