#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class SoftmaxKernel final : public Kernel {
 public:
  explicit SoftmaxKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  void forward(const Operands& o) override { launch(softmax_, lines_, o.output, o.inputs[0]); }
  void backward(const Operands& o) override {
    launch(body::SoftmaxBackward{softmax_}, lines_, o.input_gradients[0], o.output_gradient,
           o.output);
  }

 private:
  const Softmax& op_ = *spec_.node.as<Softmax>();
  const Shape& shape_ = spec_.output;
  body::SoftmaxAlong softmax_{extents_of(shape_)[op_.axis],
                              std::array<int64_t, 3>{shape_.area(), shape_.w, 1}[op_.axis],
                              op_.logarithm};
  View lines_{nullptr,
              batch(),
              {op_.axis == kChannels ? 1 : shape_.c, op_.axis == kRows ? 1 : shape_.h,
               op_.axis == kColumns ? 1 : shape_.w}};
};

ChannelFlow softmax_flow(const Site& site) {
  if (site.as<Softmax>().axis == kChannels) return {.obstacle = kNormalisesChannels};
  return channel_by_channel(site);
}

}  // namespace

constinit const Definition Softmax::kDefinition{
    .name = [](const Operator& op) -> std::string {
      return std::get<Softmax>(op).logarithm ? "LogSoftmax" : "Softmax";
    },
    .flow = softmax_flow,
    .kernel = make<SoftmaxKernel>,
};

}  // namespace prune
