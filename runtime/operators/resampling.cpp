// Pad, Slice, Crop, Pick and Resize: each is a sparse linear map along each axis.

#include "runtime/graph/resampling.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

std::vector<Tap> padded_taps(Pad::Mode mode, int index, int inputs) {
  if (index >= 0 && index < inputs) return {{index, 1}};
  if (mode == Pad::Mode::zero) return {};
  if (mode == Pad::Mode::edge || inputs == 1) return {{std::clamp(index, 0, inputs - 1), 1}};
  const int period = 2 * (inputs - 1);
  const int phase = std::abs(index) % period;
  return {{std::min(phase, period - phase), 1}};
}

AxisMap axis_map(const Operator& op, int axis, int inputs, int outputs) {
  if (const auto* resize = std::get_if<Resize>(&op); resize != nullptr && axis != kChannels)
    return resizing_map(*resize, axis, inputs, outputs);
  AxisMap map(outputs);
  for (int i = 0; i < outputs; ++i) {
    map[i] = {{i, 1}};
    if (const auto* pad = std::get_if<Pad>(&op)) {
      map[i] = padded_taps(pad->mode, i - pad->before[axis], inputs);
    } else if (const auto* slice = std::get_if<Slice>(&op)) {
      const Slice::Range range = resolved(slice->axes[axis], inputs);
      map[i][0].index = range.begin + i * range.step;
    } else if (const auto* crop = std::get_if<Crop>(&op)) {
      map[i][0].index += crop->offsets[axis];
    } else if (const auto* pick = std::get_if<Pick>(&op); pick != nullptr && pick->axis == axis) {
      map[i][0].index = pick->indices[i];
    }
  }
  return map;
}

bool is_identity(const AxisMap& map, int inputs) {
  int index = 0;
  return std::ssize(map) == inputs && std::ranges::all_of(map, [&](const std::vector<Tap>& taps) {
           return taps.size() == 1 && taps[0].index == index++;
         });
}

class ResamplingKernel final : public Kernel {
 public:
  explicit ResamplingKernel(const KernelSpec& spec) : Kernel(spec) {
    for (int axis = 0; axis < 3; ++axis) {
      const int inputs = extents_of(spec.inputs[0])[axis];
      const AxisMap map = axis_map(spec.node.op, axis, inputs, extents_of(spec.output)[axis]);
      onward_[axis] = table_of(map);
      if (spec.input_gradient) back_[axis] = table_of(transposed(map, inputs));
      if (axis == kChannels) resample_.keeps_channels = is_identity(map, inputs);
    }
  }

  void forward(const Operands& o) override {
    launch(resample_, o.output, o.inputs[0], onward_[0], onward_[1], onward_[2]);
  }

  void backward(const Operands& o) override {
    if (o.input_gradients[0].data != nullptr)
      launch(resample_, o.input_gradients[0], o.output_gradient, back_[0], back_[1], back_[2]);
    // Crop reads only the shape of its second input.
    if (o.inputs.size() > 1 && o.input_gradients[1].data != nullptr)
      launch(body::Fill{0}, o.input_gradients[1]);
  }

 private:
  View table_of(const AxisMap& map) {
    std::vector<float> table(map.size() + 1);
    for (size_t output = 0; output < map.size(); ++output) {
      table[output] = static_cast<float>(table.size());
      for (const Tap& tap : map[output])
        table.insert(table.end(), {static_cast<float>(tap.index), tap.weight});
    }
    table[map.size()] = static_cast<float>(table.size());
    if (table.size() > 1 << 24)
      refuse("layer '{}': an axis is too long to resample", spec_.node.name);
    return View::vector(tables_.emplace_back(spec_.device.copy_of(table)).get(), std::ssize(table));
  }

  body::Resample resample_;
  std::vector<Buffer> tables_;
  std::array<View, 3> onward_;
  std::array<View, 3> back_;
};

/// A run of whole channels, which needs no tables.
class ChannelRunKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override {
    spec_.device.copy_channels(o.output, 0, o.inputs[0], first_, spec_.output.c);
  }

  void backward(const Operands& o) override {
    launch(body::Fill{0}, o.input_gradients[0]);
    spec_.device.copy_channels(o.input_gradients[0], first_, o.output_gradient, 0, spec_.output.c);
  }

 private:
  int first_ = resolved(spec_.node.as<Slice>()->axes[kChannels], spec_.inputs[0].c).begin;
};

KernelPtr slice_kernel(const KernelSpec& spec) {
  const bool is_run = spec.node.as<Slice>()->axes[kChannels].step == 1 &&
                      spec.output.area() == spec.inputs[0].area();
  return is_run ? make<ChannelRunKernel>(spec) : make<ResamplingKernel>(spec);
}

/// The output's extent along each axis is extent(axis, the input's).
template <class Extent>
Signature by_axis(const Site& site, Extent extent) {
  const Shape& in = site.input();
  return {{checked_extent(extent(kChannels, in.c)), checked_extent(extent(kRows, in.h)),
           checked_extent(extent(kColumns, in.w))}};
}

Signature pad_signature(const Site& site) {
  const auto& op = site.as<Pad>();
  return by_axis(site,
                 [&](int axis, double input) { return input + op.before[axis] + op.after[axis]; });
}

Signature slice_signature(const Site& site) {
  return by_axis(site, [&](int axis, int input) {
    const Slice::Range range = resolved(site.as<Slice>().axes[axis], input);
    return (range.end - range.begin - 1) / range.step + 1;
  });
}

Signature crop_signature(const Site& site) {
  const auto& op = site.as<Crop>();
  return by_axis(site, [&](int axis, int input) {
    const int output = axis < op.first_axis ? input : extents_of(site.inputs[1])[axis];
    if (op.offsets[axis] < 0 || op.offsets[axis] > input - output)
      refuse("it cannot cut {} from {} at offset {}", output, input, op.offsets[axis]);
    return output;
  });
}

Signature pick_signature(const Site& site) {
  const auto& op = site.as<Pick>();
  return by_axis(site, [&](int axis, int input) {
    if (axis != op.axis) return input;
    for (const int index : op.indices) {
      if (index < 0 || index >= input) refuse("it cannot pick index {} of {}", index, input);
    }
    return static_cast<int>(op.indices.size());
  });
}

Signature resize_signature(const Site& site) {
  const auto& op = site.as<Resize>();
  return by_axis(site, [&](int axis, int input) -> double {
    if (axis == kChannels) return input;
    return op.size[axis - 1] > 0 ? op.size[axis - 1]
                                 : double{static_cast<float>(input) * op.scale[axis - 1]};
  });
}

/// Each output channel goes with the one that it copies.
ChannelFlow copying_flow(const Site& site) {
  const AxisMap map = axis_map(site.op, kChannels, site.input().c, site.output.c);
  ChannelFlow flow{.takes_more = is_identity(map, site.input().c)};
  for (int c = 0; c < site.output.c; ++c) flow.links.push_back({0, map[c][0].index, c});
  return flow;
}

constexpr const char* kPicksByPosition = "picks channels by position";

ChannelFlow pad_flow(const Site& site) {
  const auto& op = site.as<Pad>();
  if (op.before[0] != 0 || op.after[0] != 0) return {.obstacle = kPicksByPosition};
  return copying_flow(site);
}

ChannelFlow crop_flow(const Site& site) {
  if (site.as<Crop>().first_axis == 0) return {.obstacle = kPicksByPosition};
  return copying_flow(site);
}

/// Channels that were a step apart need not stay so.
ChannelFlow slice_flow(const Site& site) {
  if (site.as<Slice>().axes[kChannels].step > 1) return {.obstacle = kPicksByPosition};
  return copying_flow(site);
}

/// Where an input channel is among those that remain.
int place_among(const Narrowing& kept, int channel) {
  return static_cast<int>(std::ranges::lower_bound(kept.inputs, channel) - kept.inputs.begin());
}

void narrow_slice(Node& node, const Narrowing& kept) {
  Slice::Range& range = std::get<Slice>(node.op).axes[kChannels];
  if (range == Slice::Range{} || std::ssize(kept.inputs) == kept.input.c) return;
  const int first = resolved(range, kept.input.c).begin;
  const int begin = first == 0 ? 0 : place_among(kept, first);
  range = {begin, begin + static_cast<int>(kept.outputs.size())};
}

void narrow_pick(Node& node, const Narrowing& kept) {
  auto& op = std::get<Pick>(node.op);
  if (op.axis != kChannels) return;
  std::vector<int> indices;
  indices.reserve(kept.outputs.size());
  for (const int output : kept.outputs) indices.push_back(place_among(kept, op.indices[output]));
  op.indices = std::move(indices);
}

ChannelFlow pick_flow(const Site& site) {
  ChannelFlow flow = copying_flow(site);
  flow.takes_more = site.as<Pick>().axis != kChannels;
  return flow;
}

}  // namespace

constinit const Definition Pad::kDefinition{
    .name = named<"Pad">,
    .signature = pad_signature,
    .flow = pad_flow,
    .kernel = make<ResamplingKernel>,
    .takes_halves = true,
};

constinit const Definition Slice::kDefinition{
    .name = named<"Slice">,
    .signature = slice_signature,
    .flow = slice_flow,
    .narrow = narrow_slice,
    .kernel = slice_kernel,
    .takes_halves = true,
};

constinit const Definition Crop::kDefinition{
    .name = named<"Crop">,
    .inputs = 2,
    .signature = crop_signature,
    .flow = crop_flow,
    .kernel = make<ResamplingKernel>,
    .takes_halves = true,
};

constinit const Definition Pick::kDefinition{
    .name = named<"Pick">,
    .signature = pick_signature,
    .flow = pick_flow,
    .narrow = narrow_pick,
    .kernel = make<ResamplingKernel>,
    .takes_halves = true,
};

constinit const Definition Resize::kDefinition{
    .name = named<"Resize">,
    .signature = resize_signature,
    .flow = copying_flow,
    .kernel = make<ResamplingKernel>,
    .takes_halves = true,
};

}  // namespace prune
