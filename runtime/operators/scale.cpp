#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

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

}  // namespace

constinit const Definition Scale::kDefinition{
    .name = named<"Scale">,
    .signature =
        [](const Site& site) {
          return Signature{site.input(),
                           std::vector<Dims>(site.as<Scale>().bias ? 2 : 1, {site.input().c})};
        },
    .flow = channel_by_channel,
    .narrow = narrow_by_channel,
    .kernel = make<ScaleKernel>,
    .takes_halves = true,
};

}  // namespace prune
