#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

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

}  // namespace

constinit const Definition PRelu::kDefinition{
    .name = named<"PReLU">,
    .signature =
        [](const Site& site) {
          return Signature{site.input(), {{site.as<PRelu>().shared ? 1 : site.input().c}}};
        },
    .flow = channel_by_channel,
    .narrow =
        [](Node& node, const Narrowing& kept) {
          if (!node.as<PRelu>()->shared) narrow_by_channel(node, kept);
        },
    .kernel = make<PReluKernel>,
    .takes_halves = true,
};

}  // namespace prune
