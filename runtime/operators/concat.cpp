#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class ConcatKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override {
    int first = 0;
    for (const View& part : o.inputs) {
      copy(o.output, first, part, 0, part.shape);
      first += extents_of(part.shape)[axis_];
    }
  }

  void backward(const Operands& o) override {
    int first = 0;
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      if (o.input_gradients[k].data != nullptr)
        copy(o.input_gradients[k], 0, o.output_gradient, first, o.inputs[k].shape);
      first += extents_of(o.inputs[k].shape)[axis_];
    }
  }

 private:
  void copy(const View& target, int to, const View& source, int from, const Shape& part) const {
    if (axis_ == kChannels) return spec_.device.copy_channels(target, to, source, from, part.c);
    // With its padding lanes, which must stay finite.
    const View places{
        nullptr, batch(), {target.blocks() * target.lanes, part.h, part.w}, target.lanes};
    launch(axis_ == kRows ? body::CopyPixels{to, 0, from, 0} : body::CopyPixels{0, to, 0, from},
           places, target, source);
  }

  int axis_ = spec_.node.as<Concat>()->axis;
};

Signature concat_signature(const Site& site) {
  const int axis = site.as<Concat>().axis;
  std::array<int, 3> extents = extents_of(site.input());
  int64_t length = 0;
  for (const Shape& other : site.inputs) {
    length += extents[axis] = extents_of(other)[axis];
    if (extents != extents_of(other))
      refuse("its inputs differ in size: {} and {}", to_string(site.input()), to_string(other));
  }
  extents[axis] = static_cast<int>(std::min(length, kMaxTensorElements + 1));
  return {{extents[0], extents[1], extents[2]}};
}

ChannelFlow concat_flow(const Site& site) {
  if (site.as<Concat>().axis != kChannels) return channel_by_channel(site);
  ChannelFlow flow{.takes_more = true};
  for (int input = 0; input < std::ssize(site.inputs); ++input) {
    for (int c = 0; c < site.inputs[input].c; ++c)
      flow.links.push_back({input, c, static_cast<int>(flow.links.size())});
  }
  return flow;
}

}  // namespace

constinit const Definition Concat::kDefinition{
    .name = named<"Concat">,
    .inputs = Definition::kAnyNumber,
    .signature = concat_signature,
    .flow = concat_flow,
    .kernel = make<ConcatKernel>,
    .takes_halves = true,
};

}  // namespace prune
