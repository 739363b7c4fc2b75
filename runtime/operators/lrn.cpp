#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class LrnKernel final : public Kernel {
 public:
  explicit LrnKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  int64_t workspace_bytes() const override {
    return (spec_.input_gradient ? 2 : 1) * 4 * batch() * spec_.output.size();
  }

  void forward(const Operands& o) override {
    launch(body::DivideByPower{op_.beta}, o.output, o.inputs[0], base_of(o.inputs[0], o.output));
  }

  /// dx = dy / base^β - 2αβ x · Σ dy y / base, over the neighbours, with α for each neighbour.
  void backward(const Operands& o) override {
    const View& x = o.inputs[0];
    const View& dx = o.input_gradients[0];
    const View base = base_of(x, dx);
    const View shares = scratch(x, 1);
    launch(body::Product{}, dx, o.output_gradient, o.output);
    launch(body::DivideByPower{1}, dx, dx, base);
    launch(neighbours(0), shares, dx);
    launch(body::Product{-2 * alpha_ * op_.beta}, shares, shares, x);
    launch(body::DivideByPower{op_.beta}, dx, o.output_gradient, base);
    launch(body::Combine{}, dx, dx, shares);
  }

 private:
  body::NeighbourSum neighbours(float start) const {
    return {op_.size / 2, op_.across_channels, start};
  }

  /// k + alpha · mean of x² over the neighbourhood. Overwrites `spare`.
  View base_of(const View& x, const View& spare) const {
    launch(body::Product{alpha_}, spare, x, x);
    launch(neighbours(op_.k), scratch(x), spare);
    return scratch(x);
  }

  const Lrn& op_ = *spec_.node.as<Lrn>();
  float alpha_ =
      op_.alpha / static_cast<float>(op_.across_channels ? op_.size : op_.size * op_.size);
};

Signature lrn_signature(const Site& site) {
  const int size = site.as<Lrn>().size;
  if (size < 1 || size % 2 == 0 || size > kMaxWindowSetting)
    refuse("its local size must be odd and from 1 to {}, not {}", kMaxWindowSetting, size);
  return {site.input()};
}

ChannelFlow lrn_flow(const Site& site) {
  if (site.as<Lrn>().across_channels) return {.obstacle = kNormalisesChannels};
  return channel_by_channel(site);
}

}  // namespace

constinit const Definition Lrn::kDefinition{
    .name = named<"LRN">,
    .signature = lrn_signature,
    .flow = lrn_flow,
    .kernel = make<LrnKernel>,
};

}  // namespace prune
