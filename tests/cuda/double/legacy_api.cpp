// The calls of cuDNN's legacy API that need a GPU. They read the real library's descriptors. The
// rankings and workspace sizes are invented.

#include <algorithm>
#include <optional>

#include "tests/cuda/double/convolution.h"

namespace prune::testing::pretend {
namespace {

void require_read(cudnnStatus_t status) {
  require(status == CUDNN_STATUS_SUCCESS, "a descriptor that cuDNN cannot read");
}

bool is_half(cudnnDataType_t type) {
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_HALF, "a wrong data type");
  return type == CUDNN_DATA_HALF;
}

Strided read_filters(cudnnFilterDescriptor_t filters, const void* data) {
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  int k = 0, c = 0, r = 0, s = 0;
  require_read(cudnnGetFilter4dDescriptor(filters, &type, &format, &k, &c, &r, &s));
  Strided w{{k, c, r, s},
            {c * r * s, r * s, s, 1},
            static_cast<float*>(const_cast<void*>(data)),
            is_half(type)};
  if (format == CUDNN_TENSOR_NHWC) w.strides = {c * r * s, 1, s * c, c};
  return w;
}

/// The arguments that every call has, in one order.
struct Arguments {
  Direction direction;
  cudnnHandle_t handle;
  cudnnConvolutionDescriptor_t op;
  cudnnTensorDescriptor_t x;
  cudnnFilterDescriptor_t w;
  cudnnTensorDescriptor_t y;

  Job job(std::array<const void*, 3> data = {}) const {
    library_handle(handle);
    Job job{direction, read_tensor(x, data[0]), read_filters(w, data[1]), read_tensor(y, data[2])};
    int v[6];
    cudnnConvolutionMode_t mode{};
    cudnnDataType_t type{};
    require_read(
        cudnnGetConvolution2dDescriptor(op, v, v + 1, v + 2, v + 3, v + 4, v + 5, &mode, &type));
    require(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT,
            "a flipped or inexact convolution");
    job.pad = {v[0], v[1]};
    job.stride = {v[2], v[3]};
    job.dilation = {v[4], v[5]};
    require_read(cudnnGetConvolution2dForwardOutputDim(op, x, w, v, v + 1, v + 2, v + 3));
    require(std::equal(v, v + 4, job.y.dims.begin()), "an output of the wrong shape");
    cudnnMathType_t math{};
    require_read(cudnnGetConvolutionMathType(op, &math));
    job.call = {math != CUDNN_FMA_MATH, math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION, 0};
    return job;
  }
};

/// By id: Implicit, Precomputed, Gemm, Fft, Winograd, or absent.
std::string_view families(Direction direction) {
  return std::array{"IPG-FFWW", "IPFFWW", "IPFG-WF"}[static_cast<int>(direction)];
}

/// None for an algorithm that cannot run the job.
std::optional<int64_t> workspace_for(const Job& job, int id) {
  constexpr std::array<int64_t, 2> kOnes{1, 1};
  const bool dense = job.stride == kOnes && job.dilation == kOnes;
  const bool three_by_three = job.w.dims[2] == 3 && job.w.dims[3] == 3;
  switch (families(job.direction).at(id)) {
    case 'I': return 0;
    case 'P': return 6 * job.y.dims[2] * job.y.dims[3] + 1;
    case 'G': return 4 * job.y.size();
    case 'F':
      return dense && job.x.strides[3] == 1 ? std::optional(32 * job.x.size()) : std::nullopt;
    case 'W': return dense && three_by_three ? std::optional(id * 4 * job.w.size()) : std::nullopt;
    default: return std::nullopt;
  }
}

/// The highest id comes first, whether or not it works.
template <class Ranked>
cudnnStatus_t rank(const Arguments& arguments, int capacity, int* count, Ranked* ranking) {
  const Job job = arguments.job();
  *count = 0;
  for (int id = std::ssize(families(job.direction)) - 1; id >= 0 && *count < capacity; --id) {
    Ranked& entry = ranking[(*count)++] = {};
    entry.algo = static_cast<decltype(entry.algo)>(id);
    entry.status = workspace_for(job, id) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
    entry.time = -1;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t ask_workspace(const Arguments& arguments, int id, size_t* bytes) {
  const std::optional<int64_t> needed = workspace_for(arguments.job(), id);
  if (!needed) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
  *bytes = *needed;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t execute(const Arguments& arguments, std::array<const void*, 3> data, int id,
                      void* workspace, size_t bytes, const void* alpha, const void* beta) {
  Job job = arguments.job(data);
  const std::optional<int64_t> needed = workspace_for(job, id);
  if (!needed) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
  job.workspace = workspace;
  job.call.workspace_bytes = static_cast<int64_t>(bytes);
  require(job.call.workspace_bytes >= *needed, "the workspace is too short");
  job.alpha = *static_cast<const float*>(alpha);
  job.beta = *static_cast<const float*>(beta);
  return submit(arguments.handle, job);
}

using TensorOf = cudnnTensorDescriptor_t;
using FiltersOf = cudnnFilterDescriptor_t;
using OperationOf = cudnnConvolutionDescriptor_t;

}  // namespace

Strided read_tensor(cudnnTensorDescriptor_t tensor, const void* data) {
  cudnnDataType_t type{};
  int d[4];
  int s[4];
  require_read(
      cudnnGetTensor4dDescriptor(tensor, &type, d, d + 1, d + 2, d + 3, s, s + 1, s + 2, s + 3));

  return {{d[0], d[1], d[2], d[3]},
          {s[0], s[1], s[2], s[3]},
          static_cast<float*>(const_cast<void*>(data)),
          is_half(type)};
}

extern "C" {

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = reinterpret_cast<cudnnHandle_t>(new LibraryHandle);
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete &library_handle(handle);
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  library_handle(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, TensorOf x, FiltersOf w,
                                                     OperationOf op, TensorOf y, int capacity,
                                                     int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* ranking) {
  return rank({Direction::forward, handle, op, x, w, y}, capacity, count, ranking);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, FiltersOf w, TensorOf y, OperationOf op, TensorOf x, int capacity,
    int* count, cudnnConvolutionBwdDataAlgoPerf_t* ranking) {
  return rank({Direction::backward_data, handle, op, x, w, y}, capacity, count, ranking);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, TensorOf x, TensorOf y, OperationOf op, FiltersOf w, int capacity,
    int* count, cudnnConvolutionBwdFilterAlgoPerf_t* ranking) {
  return rank({Direction::backward_filter, handle, op, x, w, y}, capacity, count, ranking);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, TensorOf x, FiltersOf w,
                                                      OperationOf op, TensorOf y,
                                                      cudnnConvolutionFwdAlgo_t id, size_t* bytes) {
  return ask_workspace({Direction::forward, handle, op, x, w, y}, id, bytes);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, FiltersOf w,
                                                           TensorOf y, OperationOf op, TensorOf x,
                                                           cudnnConvolutionBwdDataAlgo_t id,
                                                           size_t* bytes) {
  return ask_workspace({Direction::backward_data, handle, op, x, w, y}, id, bytes);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, TensorOf x,
                                                             TensorOf y, OperationOf op,
                                                             FiltersOf w,
                                                             cudnnConvolutionBwdFilterAlgo_t id,
                                                             size_t* bytes) {
  return ask_workspace({Direction::backward_filter, handle, op, x, w, y}, id, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, TensorOf x,
                                      const void* x_data, FiltersOf w, const void* w_data,
                                      OperationOf op, cudnnConvolutionFwdAlgo_t id, void* workspace,
                                      size_t bytes, const void* beta, TensorOf y, void* y_data) {
  return execute({Direction::forward, handle, op, x, w, y}, {x_data, w_data, y_data}, id, workspace,
                 bytes, alpha, beta);
}
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, FiltersOf w,
                                           const void* w_data, TensorOf y, const void* y_data,
                                           OperationOf op, cudnnConvolutionBwdDataAlgo_t id,
                                           void* workspace, size_t bytes, const void* beta,
                                           TensorOf x, void* x_data) {
  return execute({Direction::backward_data, handle, op, x, w, y}, {x_data, w_data, y_data}, id,
                 workspace, bytes, alpha, beta);
}
cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, TensorOf x,
                                             const void* x_data, TensorOf y, const void* y_data,
                                             OperationOf op, cudnnConvolutionBwdFilterAlgo_t id,
                                             void* workspace, size_t bytes, const void* beta,
                                             FiltersOf w, void* w_data) {
  return execute({Direction::backward_filter, handle, op, x, w, y}, {x_data, w_data, y_data}, id,
                 workspace, bytes, alpha, beta);
}

}  // extern "C"

}  // namespace prune::testing::pretend
