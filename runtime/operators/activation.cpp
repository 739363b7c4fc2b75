#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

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

}  // namespace

constinit const Definition Activation::kDefinition{
    .name = [](const Operator& op) -> std::string {
      return std::array{"ReLU", "Sigmoid", "TanH", "Clip",
                        "HardSwish"}[static_cast<int>(std::get<Activation>(op).kind)];
    },
    .flow = channel_by_channel,
    .kernel = make<ActivationKernel>,
    .takes_halves = true,
};

}  // namespace prune
