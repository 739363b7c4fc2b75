#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class LiteralKernel final : public Kernel {
 public:
  explicit LiteralKernel(const KernelSpec& spec) : Kernel(spec) {
    spec.device.write(values_, spec.node.as<Literal>()->values.values());
  }

  void forward(const Operands& o) override {
    for (int image = 0; image < batch(); ++image)
      launch(body::Scaled{}, o.output.images(image, 1), values_);
  }
  void backward(const Operands& o) override { launch(body::Fill{0}, o.input_gradients[0]); }

 private:
  Buffer buffer_ = spec_.device.allocate(View::of(nullptr, 1, spec_.output, output_layout_).size());
  View values_ = View::of(buffer_.get(), 1, spec_.output, output_layout_);
};

Signature literal_signature(const Site& site) {
  const auto extent = [&](int axis) {
    return checked_extent(static_cast<double>(site.as<Literal>().values.dims()[axis]));
  };
  return {{extent(kChannels), extent(kRows), extent(kColumns)}};
}

}  // namespace

constinit const Definition Literal::kDefinition{
    .name = named<"Constant">,
    .signature = literal_signature,
    .flow = [](const Site&) { return ChannelFlow{}; },
    .kernel = make<LiteralKernel>,
};

}  // namespace prune
