#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class ReduceKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  int64_t workspace_bytes() const override {
    return 4 * View::of(nullptr, batch(), spec_.output, output_layout_).size();
  }

  void forward(const Operands& o) override { launch(total_, o.output, o.inputs[0]); }

  void backward(const Operands& o) override {
    launch(body::TotalShare{total_}, scratch(o.output), o.output_gradient, o.inputs[0], o.output);
    launch(body::TotalBackward{total_.kind}, o.input_gradients[0], scratch(o.output), o.inputs[0],
           o.output);
  }

 private:
  body::Total total_{spec_.node.as<Reduce>()->kind, spec_.output};
};

Signature reduce_signature(const Site& site) {
  const auto& [c, h, w] = site.as<Reduce>().over;
  return {{c ? 1 : site.input().c, h ? 1 : site.input().h, w ? 1 : site.input().w}};
}

ChannelFlow reduce_flow(const Site& site) {
  if (site.as<Reduce>().over[kChannels]) return {.obstacle = "reduces across channels"};
  return channel_by_channel(site);
}

/// In the order of Reduce::Kind.
constexpr std::array kReductionNames{"ReduceSum",       "ReduceMean", "ReduceMax", "ReduceMin",
                                     "ReduceSumSquare", "ReduceL1",   "ReduceL2"};

}  // namespace

constinit const Definition Reduce::kDefinition{
    .name = [](const Operator& op) -> std::string {
      return kReductionNames[static_cast<int>(std::get<Reduce>(op).kind)];
    },
    .signature = reduce_signature,
    .flow = reduce_flow,
    .kernel = make<ReduceKernel>,
};

}  // namespace prune
