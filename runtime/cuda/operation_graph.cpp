#include "runtime/cuda/operation_graph.h"

#include "runtime/cuda/tensors.h"

namespace prune::cuda {
namespace {

/// Those from kProductId on are virtual: they pass between operations, and have no memory.
enum TensorId : int64_t {
  kInputId = 1,
  kFiltersId,
  kOutputId,
  kBiasId,
  kAddendId,
  kSlopeId,
  kOffsetId,
  kProductId,
  kSumId,
  kBiasedId,
  kSlopedId,
  kRampId,
  kGateId
};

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
  const bool is_virtual = id >= kProductId;
  const std::vector<int64_t> strides =
      layout != kernels::kChannelsFirst
          ? std::vector<int64_t>{shape.size(), 1, int64_t{shape.w} * shape.c, shape.c}
          : std::vector<int64_t>{shape.size(), shape.area(), shape.w, 1};
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           is_virtual ? CUDNN_DATA_FLOAT : type_of(layout))
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, kAlignment)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {count, shape.c, shape.h, shape.w})
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .finalize("describing a tensor");
}

/// A number in the host's memory.
Descriptor graph_number(TensorId id) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{4})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {1, 1, 1, 1})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {1, 1, 1, 1})
      .finalize("describing a number");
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

Descriptor pointwise(cudnnPointwiseMode_t mode) {
  return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
}

Descriptor graph_activation(const kernels::FusedActivation& activation) {
  using Kind = kernels::FusedActivation::Kind;
  if (activation.kind == Kind::swish) return pointwise(CUDNN_POINTWISE_SWISH_FWD);
  Descriptor relu = pointwise(CUDNN_POINTWISE_RELU_FWD);
  if (activation)
    relu.set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, double{activation.cap});
  return relu;
}

Descriptor applying(Descriptor function, const Descriptor& x, const std::optional<Descriptor>& b,
                    const Descriptor& y) {
  constexpr const char* kDoing = "describing a fused operation";
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  if (b) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *b);
  return operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize(kDoing))
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
      .finalize(kDoing);
}

}  // namespace

Descriptor operation_graph(const kernels::ConvolutionProblem& p, Fusion fusion,
                           cudnnHandle_t handle) {
  const OperationNames& names = kOperationNames[static_cast<int>(p.direction)];
  const auto output = [&](TensorId id) {
    return graph_tensor(id, p.batch, p.output, p.output_layout);
  };
  // cuDNN infers the groups from the filters' channels.
  const Shape filter = p.filters(nullptr).shape;
  Descriptor result = output(fusion == Fusion::none ? kOutputId : kProductId);
  std::vector<Descriptor> operations{
      Descriptor(names.kind)
          .set(names.x, graph_tensor(kInputId, p.batch, p.input, p.input_layout))
          .set(names.w, graph_tensor(kFiltersId, p.output.c, filter, p.input_layout))
          .set(names.y, result)
          .set(names.convolution, graph_convolution(p.window))
          .set(names.alpha, CUDNN_TYPE_FLOAT, kOne)
          .set(names.beta, CUDNN_TYPE_FLOAT, kZero)
          .finalize("describing a convolution")};
  const auto then = [&](const Descriptor& function, const std::optional<Descriptor>& term,
                        TensorId id) {
    Descriptor x = std::exchange(result, output(id));
    operations.push_back(applying(function, x, term, result));
    return x;
  };
  // Only in this order does cuDNN offer its precompiled engines.
  if (fusion != Fusion::none) {
    const bool activates = fusion == Fusion::all && p.activates();
    if (p.adds) then(pointwise(CUDNN_POINTWISE_ADD), output(kAddendId), kSumId);
    then(pointwise(CUDNN_POINTWISE_ADD),
         graph_tensor(kBiasId, 1, {p.output.c, 1, 1}, p.output_layout),
         activates ? kBiasedId : kOutputId);
    if (bindings_of(p, fusion).ramp) {
      // cuDNN has no hard swish, which is x · clamp(x / 6 + 1 / 2, 0, 1).
      const Descriptor x = then(pointwise(CUDNN_POINTWISE_MUL), graph_number(kSlopeId), kSlopedId);
      then(pointwise(CUDNN_POINTWISE_ADD), graph_number(kOffsetId), kRampId);
      then(graph_activation({kernels::FusedActivation::Kind::capped_relu, 1}), std::nullopt,
           kGateId);
      then(pointwise(CUDNN_POINTWISE_MUL), x, kOutputId);
    } else if (activates) {
      then(graph_activation(p.activation), std::nullopt, kOutputId);
    }
  }
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations).finalize("describing a convolution");
}

Bindings bindings_of(const kernels::ConvolutionProblem& problem, Fusion fusion) {
  return {fusion != Fusion::none && problem.adds,
          fusion == Fusion::all &&
              problem.activation.kind == kernels::FusedActivation::Kind::hard_swish};
}

Descriptor variant_pack(const Pointers& memory, Bindings bindings) {
  static constexpr Ramp kRamp = Ramp::hard_sigmoid();
  std::vector<int64_t> ids{kInputId, kFiltersId, kOutputId};
  std::vector<const void*> tensors{memory.x, memory.filters, memory.y};
  const auto bind = [&](bool is_used, TensorId id, const void* tensor) {
    if (!is_used) return;
    ids.push_back(id);
    tensors.push_back(tensor);
  };
  bind(memory.bias != nullptr, kBiasId, memory.bias);
  bind(bindings.addend, kAddendId, memory.y);
  bind(bindings.ramp, kSlopeId, &kRamp.slope);
  bind(bindings.ramp, kOffsetId, &kRamp.offset);
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(ids),
           static_cast<const void*>(tensors.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, memory.workspace)
      .finalize("binding memory to a plan");
}

}  // namespace prune::cuda
