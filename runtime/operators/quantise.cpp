#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class QuantiseKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override { launch(body::Round{op_}, o.output, o.inputs[0]); }
  /// As if it only clipped.
  void backward(const Operands& o) override {
    launch(body::ClampBackward{{1, 0, op_.lowest() * op_.scale, op_.highest() * op_.scale}},
           o.input_gradients[0], o.output_gradient, o.inputs[0]);
  }

 private:
  const Quantise& op_ = *spec_.node.as<Quantise>();
};

}  // namespace

constinit const Definition Quantise::kDefinition{
    .name = named<"Quantise">,
    .flow = [](const Site&) { return ChannelFlow{.obstacle = "is quantised"}; },
    .kernel = make<QuantiseKernel>,
};

}  // namespace prune
