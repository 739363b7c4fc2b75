#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class BorrowedKernel final : public Kernel {
 public:
  explicit BorrowedKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  void forward(const Operands& o) override {
    for (int image = 0; image < batch(); ++image) {
      std::vector<std::vector<float>> inputs;
      for (const View& input : o.inputs)
        spec_.device.download(inputs.emplace_back(input.shape.size()), input.channel(image, 0));
      const std::vector<float> output =
          (*spec_.node.as<Borrowed>()->run)({inputs.begin(), inputs.end()});
      if (std::ssize(output) != spec_.output.size())
        refuse("layer '{}': the size of its output depends on the image", spec_.node.name);
      spec_.device.upload(o.output.channel(image, 0), output);
    }
  }

  void backward(const Operands& o) override {
    for (const View& dx : o.input_gradients) {
      if (dx.data != nullptr) launch(body::Fill{0}, dx);
    }
  }
};

Signature borrowed_signature(const Site& site) {
  const auto& op = site.as<Borrowed>();
  if (site.inputs != op.inputs) refuse("it is not understood, so its inputs must keep their size");
  return {op.output};
}

}  // namespace

constinit const Definition Borrowed::kDefinition{
    .name = [](const Operator& op) { return std::get<Borrowed>(op).type; },
    .inputs = Definition::kAnyNumber,
    .signature = borrowed_signature,
    .flow = [](const Site&) { return ChannelFlow{.obstacle = "is not understood"}; },
    .kernel = make<BorrowedKernel>,
};

}  // namespace prune
