// The layers whose every output depends on the inputs at the same place. They take any layout.

#include "runtime/kernels/kernel.h"
#include "runtime/random.h"

namespace prune::kernels {
namespace {

class ActivationKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override {
    if (op_.kind == Activation::Kind::relu)
      return launch(body::Rectify{op_.negative_slope}, o.output, o.inputs[0]);
    if (op_.kind == Activation::Kind::ramp)
      return launch(body::Clamp{op_.ramp}, o.output, o.inputs[0]);
    if (op_.kind == Activation::Kind::hard_swish)
      return launch(body::HardSwish{}, o.output, o.inputs[0]);
    launch(body::Squash{op_.kind}, o.output, o.inputs[0]);
  }

  void backward(const Operands& o) override {
    const View& dx = o.input_gradients[0];
    if (op_.kind == Activation::Kind::relu)
      return launch(body::RectifyBackward{op_.negative_slope}, dx, o.output_gradient, o.inputs[0]);
    if (op_.kind == Activation::Kind::ramp)
      return launch(body::ClampBackward{op_.ramp}, dx, o.output_gradient, o.inputs[0]);
    if (op_.kind == Activation::Kind::hard_swish)
      return launch(body::HardSwishBackward{}, dx, o.output_gradient, o.inputs[0]);
    launch(body::SquashBackward{op_.kind}, dx, o.output_gradient, o.output);
  }

 private:
  const Activation& op_ = *spec_.node.as<Activation>();
};

class PReluKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void load() override {
    if (shared_) launch(body::Broadcast{}, slopes_, spec_.parameters[0]);
  }

  void forward(const Operands& o) override { launch(body::Leak{}, o.output, o.inputs[0], slopes_); }

  void backward(const Operands& o) override {
    if (spec_.input_gradient)
      launch(body::LeakBackward{}, o.input_gradients[0], o.output_gradient, o.inputs[0], slopes_);
    if (!learns()) return;
    const View& gradient = spec_.parameter_gradients[0];
    launch(body::Sum<body::LeakSlopeGradient>{}, shared_ ? by_channel_ : gradient,
           o.output_gradient, o.inputs[0]);
    if (shared_)
      launch(body::Sum<body::Scaled>{}, gradient,
             View{by_channel_.data, 1, {1, 1, spec_.output.c}});
  }

 private:
  bool shared_ = spec_.node.as<PRelu>()->shared;
  View slopes_ = shared_ ? channel_vector() : spec_.parameters[0];
  View by_channel_ = channel_vector();
};

class ScaleKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override {
    if (!bias_) return launch(body::Stretch{}, o.output, o.inputs[0], spec_.parameters[0]);
    launch(body::StretchAndShift{}, o.output, o.inputs[0], spec_.parameters[0],
           spec_.parameters[1]);
  }

  void backward(const Operands& o) override {
    const View& dy = o.output_gradient;
    if (spec_.input_gradient)
      launch(body::Stretch{}, o.input_gradients[0], dy, spec_.parameters[0]);
    if (!learns()) return;
    launch(body::Sum<body::Product>{}, spec_.parameter_gradients[0], dy, o.inputs[0]);
    if (bias_) launch(body::Sum<body::Scaled>{}, spec_.parameter_gradients[1], dy);
  }

 private:
  bool bias_ = spec_.node.as<Scale>()->bias;
};

class EltwiseKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  int64_t workspace_bytes() const override {
    const bool needed = spec_.input_gradient && op_.kind == Eltwise::Kind::max;
    return needed ? 2 * 4 * View::of(nullptr, batch(), spec_.output, output_layout_).size() : 0;
  }

  bool passes_gradient(size_t input) const override {
    return op_.kind == Eltwise::Kind::sum && op_.coefficient(input) == 1;
  }

  void forward(const Operands& o) override {
    for (size_t k = 1; k < o.inputs.size(); ++k) {
      launch(join(k, k + 1 == o.inputs.size() ? floor() : body::kNoFloor), o.output,
             k == 1 ? o.inputs[0] : o.output, o.inputs[k]);
    }
  }

  void backward(const Operands& o) override {
    if (op_.kind == Eltwise::Kind::max) return route_to_the_largest(o);
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      const View& dx = o.input_gradients[k];
      if (dx.data == nullptr) continue;
      const bool sum = op_.kind == Eltwise::Kind::sum;
      launch(body::Scaled{sum ? op_.coefficient(k) : 1}, dx, o.output_gradient);
      for (size_t other = 0; !sum && other < o.inputs.size(); ++other) {
        if (other != k) launch(body::Product{}, dx, dx, o.inputs[other]);
      }
    }
  }

 private:
  /// Combines input `k` with the result of those before it.
  body::Body join(size_t k, float lowest) const {
    if (op_.kind == Eltwise::Kind::product) return body::Product{1, lowest};
    if (op_.kind == Eltwise::Kind::max) return body::Maximum{lowest};
    return body::Combine{k == 1 ? op_.coefficient(0) : 1, op_.coefficient(k), lowest};
  }

  /// Of equal inputs, only the first takes the gradient.
  void route_to_the_largest(const Operands& o) const {
    const View left = scratch(o.output, 0);
    launch(body::Scaled{}, left, o.output_gradient);
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      const View taken =
          o.input_gradients[k].data != nullptr ? o.input_gradients[k] : scratch(o.output, 1);
      launch(body::WhereEqual{}, taken, left, o.inputs[k], o.output);
      launch(body::Combine{1, -1}, left, left, taken);
    }
  }

  const Eltwise& op_ = *spec_.node.as<Eltwise>();
};

/// In any layout, an image's factors lie in the order of its channels.
class GateKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override { stretch(o.output, o.inputs[0], o.inputs[1]); }

  void backward(const Operands& o) override {
    if (o.input_gradients[0].data != nullptr)
      stretch(o.input_gradients[0], o.output_gradient, o.inputs[1]);
    if (o.input_gradients[1].data == nullptr) return;
    launch(body::Fill{0}, o.input_gradients[1]);
    for (int image = 0; image < batch(); ++image) {
      launch(body::Sum<body::Product>{}, of_image(o.input_gradients[1], image),
             o.output_gradient.images(image, 1), o.inputs[0].images(image, 1));
    }
  }

 private:
  static View of_image(const View& factors, int image) {
    return View::vector(factors.channel(image, 0), factors.shape.c);
  }

  void stretch(const View& result, const View& x, const View& factors) const {
    for (int image = 0; image < batch(); ++image)
      launch(body::Stretch{}, result.images(image, 1), x.images(image, 1),
             of_image(factors, image));
  }
};

class DropoutKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override { launch(drop(), o.output, o.inputs[0]); }
  void backward(const Operands& o) override {
    launch(drop(), o.input_gradients[0], o.output_gradient);
  }

 private:
  body::Drop drop() const {
    return {spec_.node.as<Dropout>()->ratio,
            Random(spec_.dropout.key).fork(spec_.node.output()).next(), spec_.dropout.first_image};
  }
};

}  // namespace

KernelPtr make_activation(const KernelSpec& spec) {
  return std::make_unique<ActivationKernel>(spec);
}
KernelPtr make_prelu(const KernelSpec& spec) { return std::make_unique<PReluKernel>(spec); }
KernelPtr make_scale(const KernelSpec& spec) { return std::make_unique<ScaleKernel>(spec); }
KernelPtr make_eltwise(const KernelSpec& spec) { return std::make_unique<EltwiseKernel>(spec); }
KernelPtr make_gate(const KernelSpec& spec) { return std::make_unique<GateKernel>(spec); }
KernelPtr make_dropout(const KernelSpec& spec) { return std::make_unique<DropoutKernel>(spec); }

}  // namespace prune::kernels
