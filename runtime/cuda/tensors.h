#pragma once
// Our layouts in cuDNN's terms.

#include "runtime/cuda/status.h"
#include "runtime/kernels/view.h"

namespace prune::cuda {

constexpr cudnnTensorFormat_t format_of(int layout) {
  return layout == kernels::kChannelsFirst ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
}

constexpr cudnnDataType_t type_of(int layout) {
  return layout == kernels::kHalvesLast ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

/// For the calls outside the graph API.
inline Owned<cudnnTensorDescriptor_t> legacy_tensor(int batch, const Shape& shape, int layout) {
  constexpr const char* kDoing = "describing a tensor";
  auto tensor = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, kDoing);
  check(cudnnSetTensor4dDescriptor(tensor.get(), format_of(layout), type_of(layout), batch, shape.c,
                                   shape.h, shape.w),
        kDoing);
  return tensor;
}

}  // namespace prune::cuda
