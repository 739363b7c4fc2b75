// The layers that divide each value by a sum over its neighbours. They work on NCHW.

#include <algorithm>
#include <cmath>

#include "runtime/cpu/kernel.h"
#include "runtime/cpu/loops.h"

namespace prune::cpu {
namespace {

class LrnKernel final : public Kernel {
 public:
  explicit LrnKernel(const KernelSpec& spec)
      : Kernel(1),
        op_(*spec.node.as<Lrn>()),
        shape_(spec.input),
        size_(spec.batch * spec.input.size()) {}

  int64_t workspace_size() const override { return size_; }

  void forward(const Operands& operands) override {
    const float* x = operands.inputs[0].data;
    float* y = operands.output.data;
    float* base = operands.workspace;
    compute_base(x, y, base);
    const float beta = op_.beta;
    if (beta == 0.75F) {  // Nearly every model's, and square roots vectorise.
      for_each_element(size_,
                       [=](int64_t i) { y[i] = x[i] / std::sqrt(base[i] * std::sqrt(base[i])); });
    } else {
      for_each_element(size_, [=](int64_t i) { y[i] = x[i] * std::pow(base[i], -beta); });
    }
  }

 private:
  float alpha_per_neighbour() const {
    return op_.alpha / static_cast<float>(op_.across_channels ? op_.size : op_.size * op_.size);
  }

  /// base = k + alpha · mean of x² over the neighbourhood
  void compute_base(const float* x, float* scratch, float* base) const {
    const float alpha = alpha_per_neighbour();
    for_each_element(size_, [=](int64_t i) { scratch[i] = alpha * x[i] * x[i]; });
    sum_neighbours(scratch, op_.k, base);
  }

  void sum_neighbours(const float* terms, float start, float* sums) const {
    const int64_t area = shape_.area();
    const int reach = op_.size / 2;
#pragma omp parallel for if (size_ > kParallelElements)
    for (int64_t plane = 0; plane < size_ / area; ++plane) {
      const float* own = terms + plane * area;
      float* sum = sums + plane * area;
      std::fill_n(sum, area, start);
      if (op_.across_channels) {
        const int c = static_cast<int>(plane % shape_.c);
        for (int d = std::max(-reach, -c); d <= std::min(reach, shape_.c - 1 - c); ++d) {
          for (int64_t i = 0; i < area; ++i) sum[i] += own[d * area + i];
        }
        continue;
      }
      for (int y = 0; y < shape_.h; ++y) {
        for (int v = std::max(y - reach, 0); v <= std::min(y + reach, shape_.h - 1); ++v) {
          for (int d = -reach; d <= reach; ++d) {
            for (int x = std::max(0, -d); x < std::min(shape_.w, shape_.w - d); ++x) {
              sum[y * shape_.w + x] += own[v * shape_.w + x + d];
            }
          }
        }
      }
    }
  }

  Lrn op_;
  Shape shape_;
  int64_t size_;
};

class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel() : Kernel(1) {}

  void forward(const Operands& operands) override {
    const float* x = operands.inputs[0].data;
    float* y = operands.output.data;
    for_each_fibre(operands.output, [=](int64_t begin, int64_t end, int64_t step) {
      float peak = x[begin];
      for (int64_t i = begin; i < end; i += step) peak = std::max(peak, x[i]);
      float total = 0;
      for (int64_t i = begin; i < end; i += step) total += y[i] = std::exp(x[i] - peak);
      for (int64_t i = begin; i < end; i += step) y[i] /= total;
    });
  }

 private:
  /// Calls body(begin, end, step) for the channels at each position.
  template <class Body>
  static void for_each_fibre(const View& view, Body body) {
    const int64_t area = view.shape.area();
#pragma omp parallel for if (view.size() > kParallelElements)
    for (int64_t fibre = 0; fibre < view.batch * area; ++fibre) {
      const int64_t begin = fibre / area * view.image_size() + fibre % area;
      body(begin, begin + view.image_size(), area);
    }
  }
};

}  // namespace

KernelPtr make_lrn(const KernelSpec& spec) { return std::make_unique<LrnKernel>(spec); }
KernelPtr make_softmax(const KernelSpec& /*spec*/) { return std::make_unique<SoftmaxKernel>(); }

}  // namespace prune::cpu
