#include "runtime/cuda/operation_graph.h"

namespace prune::cuda {
namespace {

enum TensorId : int64_t { kInputId = 1, kFiltersId, kOutputId };

/// What one direction calls its operation and its attributes.
struct OperationNames {
  cudnnBackendDescriptorType_t kind;
  Descriptor::Name x, w, y, convolution, alpha, beta;
};

constexpr OperationNames kOperationNames[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

Descriptor graph_tensor(TensorId id, int count, const Shape& shape, int layout) {
  constexpr int64_t kAlignment = 16;  // What tensor cores need. Every buffer has more.
  const std::vector<int64_t> strides =
      layout == kernels::kChannelsLast
          ? std::vector<int64_t>{shape.size(), 1, int64_t{shape.w} * shape.c, shape.c}
          : std::vector<int64_t>{shape.size(), shape.area(), shape.w, 1};
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, kAlignment)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {count, shape.c, shape.h, shape.w})
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .finalize("describing a tensor");
}

Descriptor graph_convolution(const Window& window) {
  const auto& [rows, columns] = window;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {rows.pad, columns.pad})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {rows.end_pad(), columns.end_pad()})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {rows.stride, columns.stride})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {rows.dilation, columns.dilation})
      .finalize("describing a convolution");
}

}  // namespace

Descriptor operation_graph(const kernels::ConvolutionProblem& p, cudnnHandle_t handle) {
  const OperationNames& names = kOperationNames[static_cast<int>(p.direction)];
  // cuDNN infers the groups from the filters' channels.
  const Shape filter = p.filters(nullptr).shape;
  Descriptor operation(names.kind);
  operation.set(names.x, graph_tensor(kInputId, p.batch, p.input, p.input_layout))
      .set(names.w, graph_tensor(kFiltersId, p.output.c, filter, p.input_layout))
      .set(names.y, graph_tensor(kOutputId, p.batch, p.output, p.output_layout))
      .set(names.convolution, graph_convolution(p.window))
      .set(names.alpha, CUDNN_TYPE_FLOAT, kOne)
      .set(names.beta, CUDNN_TYPE_FLOAT, kZero)
      .finalize("describing a convolution");
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation).finalize("describing a convolution");
}

void run_plan(cudnnHandle_t handle, const Descriptor& plan, const Pointers& memory) {
  const std::array<void*, 3> tensors{memory.x, memory.filters, memory.y};
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {kInputId, kFiltersId, kOutputId})
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(tensors),
           static_cast<const void*>(tensors.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, memory.workspace)
      .finalize("binding memory to a plan");
  check(cudnnBackendExecute(handle, plan.get(), pack.get()), "convolving");
}

}  // namespace prune::cuda
