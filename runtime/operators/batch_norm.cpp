#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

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

/// An added channel's variance is 1.
void narrow_batch_norm(Node& node, const Narrowing& kept) {
  keep_slices(node.parameters[0].tensor, 0, kept.outputs);
  keep_slices(node.parameters[1].tensor, 0, kept.outputs, 1);
}

}  // namespace

constinit const Definition BatchNorm::kDefinition{
    .name = named<"BatchNorm">,
    .signature =
        [](const Site& site) {
          return Signature{site.input(), {{site.input().c}, {site.input().c}, {1}}};
        },
    .flow = channel_by_channel,
    .narrow = narrow_batch_norm,
    .kernel = make<BatchNormKernel>,
    .takes_halves = true,
};

}  // namespace prune
