#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class MatrixProductKernel final : public Kernel {
 public:
  explicit MatrixProductKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  void forward(const Operands& o) override {
    multiply(o.output, first_of(o.inputs[0]), first_of(o.inputs[1]));
  }

  void backward(const Operands& o) override {
    const MatrixView dy = first_of(o.output_gradient);
    if (o.input_gradients[0].data != nullptr)
      multiply(o.input_gradients[0], dy, first_of(o.inputs[1]).t());
    if (o.input_gradients[1].data != nullptr)
      multiply(o.input_gradients[1], first_of(o.inputs[0]).t(), dy);
  }

 private:
  static MatrixView first_of(const View& view) { return {view.data, view.shape.h, view.shape.w}; }

  void multiply(const View& result, const MatrixView& a, const MatrixView& b) const {
    spec_.device.multiply_each(result.planes(), first_of(result), a, b);
  }
};

Signature matrix_product_signature(const Site& site) {
  const Shape& a = site.inputs[0];
  const Shape& b = site.inputs[1];
  if (a.c != b.c || a.w != b.h) refuse("it cannot multiply {} by {}", to_string(a), to_string(b));
  return {{a.c, a.h, b.w}};
}

}  // namespace

constinit const Definition MatrixProduct::kDefinition{
    .name = named<"MatrixProduct">,
    .inputs = 2,
    .signature = matrix_product_signature,
    .macs = [](const Site& site) { return site.output.size() * site.input().w; },
    .flow = channel_by_channel,
    .kernel = make<MatrixProductKernel>,
};

}  // namespace prune
