#include "runtime/cuda/reductions.h"

#include <climits>

#include "runtime/cuda/method.h"
#include "runtime/cuda/tensors.h"

namespace prune::cuda {
namespace {

using kernels::View;
namespace body = kernels::body;

/// With the softmax's axis as the channels.
Owned<cudnnTensorDescriptor_t> lines_of(const body::SoftmaxAlong& softmax, const View& values) {
  return legacy_tensor(static_cast<int>(values.size() / softmax.length / softmax.step),
                       {softmax.length, static_cast<int>(softmax.step), 1},
                       kernels::kChannelsFirst);
}

cudnnSoftmaxAlgorithm_t algorithm_of(const body::SoftmaxAlong& softmax) {
  return softmax.logarithm ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
}

bool is_global(const body::Pool& pool, const View& input) {
  const auto covers = [](const WindowAxis& axis, int extent) {
    return axis.size == extent && axis.pad == 0 && axis.end_pad() == 0;
  };
  return covers(pool.window.y, input.shape.h) && covers(pool.window.x, input.shape.w);
}

void pool_globally(const Gpu& gpu, bool max, const View& output, const View& input) {
  constexpr const char* kDoing = "pooling";
  const int layout = input.halves       ? kernels::kHalvesLast
                     : input.lanes == 1 ? kernels::kChannelsFirst
                                        : kernels::kChannelsLast;
  const auto window = create(cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor, kDoing);
  check(cudnnSetPooling2dDescriptor(
            window.get(), max ? CUDNN_POOLING_MAX : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
            CUDNN_NOT_PROPAGATE_NAN, input.shape.h, input.shape.w, 0, 0, 1, 1),
        kDoing);
  check(
      cudnnPoolingForward(gpu.cudnn(), window.get(), &kOne,
                          legacy_tensor(input.batch, input.shape, layout).get(), input.data, &kZero,
                          legacy_tensor(output.batch, output.shape, layout).get(), output.data),
      kDoing);
}

}  // namespace

bool reduce_in_cudnn(const Gpu& gpu, const body::Body& body, const kernels::Views& views) {
  // These calls take no tensor of 2³¹ elements.
  if (views[1].size() > INT_MAX) return false;
  if (const auto* softmax = std::get_if<body::SoftmaxAlong>(&body)) {
    const auto lines = lines_of(*softmax, views[1]);
    check(
        cudnnSoftmaxForward(gpu.cudnn(), algorithm_of(*softmax), CUDNN_SOFTMAX_MODE_CHANNEL, &kOne,
                            lines.get(), views[2].data, &kZero, lines.get(), views[1].data),
        "taking a softmax");
    return true;
  }
  if (const auto* back = std::get_if<body::SoftmaxBackward>(&body)) {
    const auto lines = lines_of(back->softmax, views[1]);
    check(cudnnSoftmaxBackward(gpu.cudnn(), algorithm_of(back->softmax), CUDNN_SOFTMAX_MODE_CHANNEL,
                               &kOne, lines.get(), views[3].data, lines.get(), views[2].data,
                               &kZero, lines.get(), views[1].data),
          "taking a softmax's gradient");
    return true;
  }
  const auto* pool = std::get_if<body::Pool>(&body);
  if (pool == nullptr || !is_global(*pool, views[1])) return false;
  pool_globally(gpu, pool->max, views[0], views[1]);
  return true;
}

}  // namespace prune::cuda
