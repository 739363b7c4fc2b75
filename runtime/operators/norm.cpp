#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class NormKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  int64_t workspace_bytes() const override {
    const bool goes_back = spec_.input_gradient || learns();
    return goes_back ? 4 * View::of(nullptr, batch(), spec_.output, output_layout_).size() : 0;
  }

  void forward(const Operands& o) override {
    launch(standardise_, sets_, o.output, o.inputs[0]);
    launch(body::StretchAndShift{}, o.output, o.output, spec_.parameters[0], spec_.parameters[1]);
  }

  void backward(const Operands& o) override {
    const View& dy = o.output_gradient;
    if (learns()) {
      launch(standardise_, sets_, scratch(dy), o.inputs[0]);
      launch(body::Sum<body::Product>{}, spec_.parameter_gradients[0], dy, scratch(dy));
      launch(body::Sum<body::Scaled>{}, spec_.parameter_gradients[1], dy);
    }
    if (!spec_.input_gradient) return;
    const View& dx = o.input_gradients[0];
    launch(body::Stretch{}, dx, dy, spec_.parameters[0]);
    launch(body::StandardiseBackward{standardise_}, sets_, dx, o.inputs[0]);
  }

 private:
  const Norm& op_ = *spec_.node.as<Norm>();
  bool by_pixel_ = op_.kind == Norm::Kind::layer;
  int area_ = static_cast<int>(spec_.output.area());
  body::Standardise standardise_{by_pixel_ ? spec_.output.c : op_.group_size, by_pixel_ ? 1 : area_,
                                 op_.epsilon, op_.centres};
  View sets_{nullptr, batch(), {spec_.output.c / standardise_.channels, by_pixel_ ? area_ : 1, 1}};
};

Signature norm_signature(const Site& site) {
  const int channels = site.input().c;
  const int size = site.as<Norm>().group_size;
  if (size < 1 || channels % size != 0)
    refuse("its {} channels do not make groups of {}", channels, size);
  return {site.input(), {{channels}, {channels}}};
}

/// A whole group can go without changing the statistics of any other.
ChannelFlow norm_flow(const Site& site) {
  const auto& op = site.as<Norm>();
  if (op.kind == Norm::Kind::layer) return {.obstacle = kNormalisesChannels};
  ChannelFlow flow = channel_by_channel(site);
  flow.takes_more = op.group_size == 1;
  for (int c = 0; c < site.output.c; ++c) flow.links.push_back({0, c - c % op.group_size, c});
  return flow;
}

std::string norm_name(const Operator& op) {
  const auto& norm = std::get<Norm>(op);
  if (norm.kind == Norm::Kind::layer) return norm.centres ? "LayerNorm" : "RMSNorm";
  return norm.group_size == 1 ? "InstanceNorm" : "GroupNorm";
}

}  // namespace

constinit const Definition Norm::kDefinition{
    .name = norm_name,
    .signature = norm_signature,
    .flow = norm_flow,
    .narrow = narrow_by_channel,
    .kernel = make<NormKernel>,
};

}  // namespace prune
