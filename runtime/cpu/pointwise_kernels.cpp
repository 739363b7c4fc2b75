// The layers whose every output depends on the inputs at the same place. They take any layout.

#include <algorithm>
#include <cmath>

#include "runtime/cpu/kernel.h"
#include "runtime/cpu/loops.h"
#include "runtime/graph/parameters.h"

namespace prune::cpu {
namespace {

float rectify(float x, float slope) { return std::max(x, 0.0F) + slope * std::min(x, 0.0F); }

class ActivationKernel final : public Kernel {
 public:
  explicit ActivationKernel(const KernelSpec& spec)
      : Kernel(spec.lanes), op_(*spec.node.as<Activation>()) {}

  void forward(const Operands& operands) override {
    const float* x = operands.inputs[0].data;
    float* y = operands.output.data;
    const int64_t size = operands.output.size();
    const float slope = op_.negative_slope;
    switch (op_.kind) {
      case Activation::Kind::relu:
        for_each_element(size, [=](int64_t i) { y[i] = rectify(x[i], slope); });
        break;
      case Activation::Kind::sigmoid:
        for_each_element(size, [=](int64_t i) { y[i] = 1 / (1 + std::exp(-x[i])); });
        break;
      case Activation::Kind::tanh:
        for_each_element(size, [=](int64_t i) { y[i] = std::tanh(x[i]); });
        break;
    }
  }

 private:
  Activation op_;
};

class PReluKernel final : public Kernel {
 public:
  explicit PReluKernel(const KernelSpec& spec)
      : Kernel(spec.lanes),
        slopes_(per_lane(spec.node.weight().values(), spec.input.c, spec.lanes)) {}

  void forward(const Operands& operands) override {
    const float* x = operands.inputs[0].data;
    float* y = operands.output.data;
    const float* slopes = slopes_.data();
    for_each_with_channel(operands.output,
                          [=](int64_t i, int c) { y[i] = rectify(x[i], slopes[c]); });
  }

 private:
  std::vector<float> slopes_;
};

class ChannelAffineKernel final : public Kernel {
 public:
  explicit ChannelAffineKernel(const KernelSpec& spec) : Kernel(spec.lanes) {
    const ChannelAffine affine = channel_affine(spec.node);
    factor_ = per_lane(affine.factor, spec.input.c, spec.lanes);
    offset_ = per_lane(affine.offset, spec.input.c, spec.lanes);
  }

  void forward(const Operands& operands) override {
    const float* x = operands.inputs[0].data;
    float* y = operands.output.data;
    const float* factor = factor_.data();
    const float* offset = offset_.data();
    for_each_with_channel(operands.output,
                          [=](int64_t i, int c) { y[i] = x[i] * factor[c] + offset[c]; });
  }

 private:
  std::vector<float> factor_;
  std::vector<float> offset_;
};

class EltwiseKernel final : public Kernel {
 public:
  explicit EltwiseKernel(const KernelSpec& spec)
      : Kernel(spec.lanes), op_(*spec.node.as<Eltwise>()), relu_(spec.relu) {}

  void forward(const Operands& operands) override {
    for (size_t k = 1; k < operands.inputs.size(); ++k) {
      const float p = k == 1 ? op_.coefficient(0) : 1;
      const float q = op_.coefficient(k);
      switch (op_.kind) {
        case Eltwise::Kind::sum:
          join(operands, k, [=](float a, float b) { return p * a + q * b; });
          break;
        case Eltwise::Kind::product:
          join(operands, k, [](float a, float b) { return a * b; });
          break;
        case Eltwise::Kind::max:
          join(operands, k, [](float a, float b) { return std::max(a, b); });
          break;
      }
    }
  }

 private:
  /// Combines input `k` with the result of those before it.
  template <class Combine>
  void join(const Operands& operands, size_t k, Combine combine) const {
    float* y = operands.output.data;
    const float* a = k == 1 ? operands.inputs[0].data : y;
    const float* b = operands.inputs[k].data;
    const float floor = relu_ && k + 1 == operands.inputs.size() ? 0 : -INFINITY;
    for_each_element(operands.output.size(),
                     [=](int64_t i) { y[i] = std::max(combine(a[i], b[i]), floor); });
  }

  Eltwise op_;
  bool relu_;
};

}  // namespace

KernelPtr make_activation(const KernelSpec& spec) {
  return std::make_unique<ActivationKernel>(spec);
}
KernelPtr make_prelu(const KernelSpec& spec) { return std::make_unique<PReluKernel>(spec); }
KernelPtr make_channel_affine(const KernelSpec& spec) {
  return std::make_unique<ChannelAffineKernel>(spec);
}
KernelPtr make_eltwise(const KernelSpec& spec) { return std::make_unique<EltwiseKernel>(spec); }

}  // namespace prune::cpu
