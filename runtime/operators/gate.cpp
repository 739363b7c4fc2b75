#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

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

Signature gate_signature(const Site& site) {
  if (site.inputs[1] != Shape{site.input().c, 1, 1})
    refuse("it needs a factor for each of {} channels, not {}", site.input().c,
           to_string(site.inputs[1]));
  return {site.input()};
}

}  // namespace

constinit const Definition Gate::kDefinition{
    .name = named<"Gate">,
    .inputs = 2,
    .signature = gate_signature,
    .flow = channel_by_channel,
    .kernel = make<GateKernel>,
};

}  // namespace prune
