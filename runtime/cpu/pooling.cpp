#include <algorithm>
#include <limits>

#include "runtime/cpu/kernel.h"
#include "runtime/graph/pooling_extent.h"
#include "runtime/graph/shapes.h"

namespace prune::cpu {
namespace {

template <int Lanes, bool Max>
class PoolingKernel final : public Kernel {
 public:
  explicit PoolingKernel(const Window& window) : Kernel(Lanes), window_(window) {}

  void forward(const Operands& operands) override {
    const View& input = operands.inputs[0];
    const View& output = operands.output;
#pragma omp parallel for collapse(2) if (input.size() > kParallelElements)
    for (int plane = 0; plane < output.planes(); ++plane) {
      for (int y = 0; y < output.shape.h; ++y) {
        const PoolingExtent ys = pooling_extent(window_.y, y, input.shape.h);
        float* line = output.plane(plane) + y * output.shape.w * Lanes;
        for (int x = 0; x < output.shape.w; ++x) {
          reduce(input.plane(plane), input.shape.w, ys, pooling_extent(window_.x, x, input.shape.w),
                 line + x * Lanes);
        }
      }
    }
  }

 private:
  static void reduce(const float* plane, int width, PoolingExtent ys, PoolingExtent xs,
                     float* result) {
    float total[Lanes];
    std::fill_n(total, Lanes, Max ? std::numeric_limits<float>::lowest() : 0);
    for (int y = ys.begin; y < ys.end; ++y) {
      for (int x = xs.begin; x < xs.end; ++x) {
        const float* pixel = plane + (int64_t{y} * width + x) * Lanes;
#pragma omp simd
        for (int lane = 0; lane < Lanes; ++lane) {
          total[lane] = Max ? (total[lane] > pixel[lane] ? total[lane] : pixel[lane])
                            : total[lane] + pixel[lane];
        }
      }
    }
    const float factor = Max ? 1 : 1.0F / static_cast<float>(ys.divisor * xs.divisor);
    for (int lane = 0; lane < Lanes; ++lane) result[lane] = total[lane] * factor;
  }

  Window window_;
};

template <int Lanes>
KernelPtr make_for_lanes(const KernelSpec& spec) {
  const auto& op = *spec.node.as<Pooling>();
  const Window window = pooling_window(op, spec.input);
  if (op.kind == Pooling::Kind::max) return std::make_unique<PoolingKernel<Lanes, true>>(window);
  return std::make_unique<PoolingKernel<Lanes, false>>(window);
}

}  // namespace

KernelPtr make_pooling(const KernelSpec& spec) {
  if (spec.lanes == 16) return make_for_lanes<16>(spec);
  return spec.lanes == 8 ? make_for_lanes<8>(spec) : make_for_lanes<1>(spec);
}

}  // namespace prune::cpu
