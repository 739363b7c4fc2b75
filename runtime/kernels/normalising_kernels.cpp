// The layers that divide each value by a statistic of others.

#include "runtime/kernels/kernel.h"

namespace prune::kernels {
namespace {

class BatchNormKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void load() override {
    if (from_batch_) return;
    launch(body::StoredAverage{}, mean_, spec_.parameters[0], spec_.parameters[2]);
    launch(body::StoredAverage{}, variance_, spec_.parameters[1], spec_.parameters[2]);
    derive_affine();
  }

  void forward(const Operands& o) override {
    if (from_batch_) {
      launch(body::Sum<body::Scaled>{{1 / count_}}, mean_, o.inputs[0]);
      launch(body::Sum<body::SquaredDeviation>{{1 / count_}}, variance_, o.inputs[0], mean_);
      derive_affine();
      update_running_sums();
    }
    launch(body::StretchAndShift{}, o.output, o.inputs[0], factor_, offset_);
  }

  void backward(const Operands& o) override {
    const View& dy = o.output_gradient;
    if (!from_batch_) return launch(body::Stretch{}, o.input_gradients[0], dy, factor_);
    const View& mean_dy = mean_;
    const View& mean_dy_y = variance_;
    launch(body::Sum<body::Scaled>{{1 / count_}}, mean_dy, dy);
    launch(body::Sum<body::Product>{{1 / count_}}, mean_dy_y, dy, o.output);
    launch(body::NormaliseBackward{}, o.input_gradients[0], dy, o.output, factor_, mean_dy,
           mean_dy_y);
  }

 private:
  void derive_affine() const {
    launch(body::InverseDeviation{op_.epsilon}, factor_, variance_);
    launch(body::Product{-1}, offset_, mean_, factor_);
  }

  /// As Caffe keeps them, with the variance unbiased.
  void update_running_sums() const {
    const auto& sums = spec_.parameters;
    launch(body::Combine{op_.momentum, 1}, sums[0], sums[0], mean_);
    launch(body::Combine{op_.momentum, count_ > 1 ? count_ / (count_ - 1) : 1}, sums[1], sums[1],
           variance_);
    launch(body::Combine{op_.momentum, 1}, sums[2], sums[2], View::vector(one_.get(), 1));
  }

  const BatchNorm& op_ = *spec_.node.as<BatchNorm>();
  bool from_batch_ = spec_.program.training && !op_.frozen;
  float count_ = static_cast<float>(batch() * spec_.output.area());
  Buffer one_ = spec_.device.copy_of(std::array{1.0F});
  View mean_ = channel_vector();
  View variance_ = channel_vector();
  View factor_ = channel_vector();
  View offset_ = channel_vector();
};

class LrnKernel final : public Kernel {
 public:
  explicit LrnKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  int64_t workspace_bytes() const override {
    return (spec_.input_gradient ? 2 : 1) * 4 * batch() * spec_.output.size();
  }

  void forward(const Operands& o) override {
    launch(body::DivideByPower{op_.beta}, o.output, o.inputs[0], base_of(o.inputs[0], o.output));
  }

  /// dx = dy / base^β - 2αβ x · Σ dy y / base, over the neighbours, with α for each neighbour.
  void backward(const Operands& o) override {
    const View& x = o.inputs[0];
    const View& dx = o.input_gradients[0];
    const View base = base_of(x, dx);
    const View shares = scratch(x, 1);
    launch(body::Product{}, dx, o.output_gradient, o.output);
    launch(body::DivideByPower{1}, dx, dx, base);
    launch(neighbours(0), shares, dx);
    launch(body::Product{-2 * alpha_ * op_.beta}, shares, shares, x);
    launch(body::DivideByPower{op_.beta}, dx, o.output_gradient, base);
    launch(body::Combine{}, dx, dx, shares);
  }

 private:
  body::NeighbourSum neighbours(float start) const {
    return {op_.size / 2, op_.across_channels, start};
  }

  /// k + alpha · mean of x² over the neighbourhood. Overwrites `spare`.
  View base_of(const View& x, const View& spare) const {
    launch(body::Product{alpha_}, spare, x, x);
    launch(neighbours(op_.k), scratch(x), spare);
    return scratch(x);
  }

  const Lrn& op_ = *spec_.node.as<Lrn>();
  float alpha_ =
      op_.alpha / static_cast<float>(op_.across_channels ? op_.size : op_.size * op_.size);
};

class SoftmaxKernel final : public Kernel {
 public:
  explicit SoftmaxKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  void forward(const Operands& o) override {
    launch(body::SoftmaxAcross{}, pixels_, o.output, o.inputs[0]);
  }
  void backward(const Operands& o) override {
    launch(body::SoftmaxAcrossBackward{}, pixels_, o.input_gradients[0], o.output_gradient,
           o.output);
  }

 private:
  View pixels_{nullptr, batch(), {1, spec_.output.h, spec_.output.w}};
};

}  // namespace

KernelPtr make_batch_norm(const KernelSpec& spec) {
  return std::make_unique<BatchNormKernel>(spec);
}
KernelPtr make_lrn(const KernelSpec& spec) { return std::make_unique<LrnKernel>(spec); }
KernelPtr make_softmax(const KernelSpec& spec) { return std::make_unique<SoftmaxKernel>(spec); }

}  // namespace prune::kernels
