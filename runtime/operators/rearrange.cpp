#include <algorithm>
#include <bit>

#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

Factors all_factors(const Rearrange& op) { return Form{{op.axes.begin(), op.axes.end()}}.flat(); }

/// The factors of the output that make each axis of the input, and last those that only repeat it.
std::array<Factors, 4> inverse_of(const Rearrange& op) {
  std::vector<std::pair<Factor, Factor>> pairs;  // As a step in the input, and in the output.
  for (int axis = 0; axis < 3; ++axis) {
    int64_t stride = extent_of(op.axes[axis]);
    for (const Factor& factor : op.axes[axis])
      pairs.push_back({factor, {axis, factor.extent, stride /= factor.extent}});
  }
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const auto& pair) { return pair.first.stride; });
  std::array<Factors, 4> inverse;
  for (const auto& [in, out] : pairs) inverse[std::min(in.axis, 3)].push_back(out);
  return inverse;
}

class RearrangeKernel final : public Kernel {
 public:
  explicit RearrangeKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {
    const auto& op = *spec.node.as<Rearrange>();
    const std::array<Factors, 4> inverse = inverse_of(op);
    for (int axis = 0; axis < 4; ++axis) {
      onward_[axis] = table_of(axis < 3 ? op.axes[axis] : Factors(), spec.inputs[0]);
      if (spec.input_gradient) back_[axis] = table_of(inverse[axis], spec.output);
    }
  }

  void forward(const Operands& o) override { gather(o.output, o.inputs[0], onward_); }
  void backward(const Operands& o) override {
    gather(o.input_gradients[0], o.output_gradient, back_);
  }

 private:
  void gather(const View& target, const View& source, const std::array<View, 4>& tables) const {
    launch(body::Gather{}, target, source, tables[0], tables[1], tables[2], tables[3]);
  }

  View table_of(const Factors& factors, const Shape& source) {
    std::vector<float> table;
    for (const int64_t offset : offsets_of(factors, {source.area(), source.w, 1}))
      table.push_back(std::bit_cast<float>(static_cast<int32_t>(offset)));
    return View::vector(tables_.emplace_back(spec_.device.copy_of(table)).get(), std::ssize(table));
  }

  std::vector<Buffer> tables_;
  std::array<View, 4> onward_;
  std::array<View, 4> back_;
};

KernelPtr rearrange_kernel(const KernelSpec& spec) {
  const bool moves_nothing =
      all_factors(*spec.node.as<Rearrange>()) == Form::channels_first(1, spec.inputs[0]).flat();
  return moves_nothing ? nullptr : make<RearrangeKernel>(spec);
}

Signature rearrange_signature(const Site& site) {
  const auto& op = site.as<Rearrange>();
  const std::array<Factors, 4> inverse = inverse_of(op);
  const auto extent = [&](int axis) {
    if (extent_of(inverse[axis]) != extents_of(site.input())[axis])
      refuse("it reshapes a map of another size than {}", to_string(site.input()));
    return checked_extent(static_cast<double>(extent_of(op.axes[axis])));
  };
  return {{extent(kChannels), extent(kRows), extent(kColumns)}};
}

/// The longest factor of the input's channels that stays among the channels, such as the heads of
/// attention. It is along this one that they can be dropped. -1 if there is none.
int elastic_factor(const Factors& channels) {
  int longest = -1;
  for (int i = 0; i < std::ssize(channels); ++i) {
    if (channels[i].axis == kChannels &&
        (longest < 0 || channels[i].extent > channels[longest].extent))
      longest = i;
  }
  return longest;
}

ChannelFlow rearrange_flow(const Site& site) {
  const Factors& channels = site.as<Rearrange>().axes[kChannels];
  const int elastic = elastic_factor(channels);
  if (elastic < 0) return {.obstacle = "turns channels into positions"};
  const auto extent = static_cast<int>(channels[elastic].extent);
  const auto in = static_cast<int>(channels[elastic].stride);
  const auto out = static_cast<int>(extent_of({channels.begin() + elastic + 1, channels.end()}));
  ChannelFlow flow;
  for (int c = 0; c < site.input().c; ++c) flow.links.push_back({0, c, c / in % extent * out});
  for (int c = 0; c < site.output.c; ++c) flow.links.push_back({0, c / out % extent * in, c});
  return flow;
}

void narrow_rearrange(Node& node, const Narrowing& kept) {
  if (std::ssize(kept.inputs) == kept.input.c) return;
  auto& op = std::get<Rearrange>(node.op);
  Factor& elastic = op.axes[kChannels][elastic_factor(op.axes[kChannels])];
  const int64_t was = elastic.extent;
  elastic.extent = was * std::ssize(kept.inputs) / kept.input.c;
  for (Factors& axis : op.axes) {
    for (Factor& factor : axis) {
      if (factor.axis == kChannels && factor.stride > elastic.stride)
        factor.stride = factor.stride / was * elastic.extent;
    }
  }
}

}  // namespace

constinit const Definition Rearrange::kDefinition{
    .name = named<"Rearrange">,
    .signature = rearrange_signature,
    .flow = rearrange_flow,
    .narrow = narrow_rearrange,
    .kernel = rearrange_kernel,
};

}  // namespace prune
