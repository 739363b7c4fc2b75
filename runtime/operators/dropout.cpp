#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"
#include "runtime/random.h"

namespace prune {
namespace {

using namespace kernels;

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

Signature dropout_signature(const Site& site) {
  const float ratio = site.as<Dropout>().ratio;
  if (!(ratio >= 0 && ratio < 1)) refuse("its ratio must be from 0 to below 1, not {}", ratio);
  return {site.input()};
}

}  // namespace

constinit const Definition Dropout::kDefinition{
    .name = named<"Dropout">,
    .signature = dropout_signature,
    .flow = channel_by_channel,
    .kernel =
        [](const KernelSpec& spec) {
          return spec.program.training ? make<DropoutKernel>(spec) : nullptr;
        },
};

}  // namespace prune
