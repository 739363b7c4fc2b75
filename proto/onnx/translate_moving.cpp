// Operators that cut, join, pad or resize along some axes.

#include <algorithm>

#include "proto/onnx/resizing.h"
#include "proto/onnx/translation.h"
#include "runtime/error.h"

namespace prune::onnx {
namespace {

/// The first input, with each of these axes as one of the value's.
std::pair<Operand, Placement> with_axes_apart(Translation& t, const Axes& axes) {
  const Operand x = t.value(0);
  std::vector<Axes> sets;
  for (const int axis : axes) sets.push_back({axis});
  const Placement placement = placement_for(x, extents_per_image(x.form), sets);
  return {t.placed(0, placement), placement};
}

/// `y`, with its own extents along these axes.
Operand with_new_extents(Operand y, const Placement& placement, const Axes& axes) {
  for (const int axis : axes) {
    const int place = place_of(placement, axis);
    y.form = y.form.with_axis(axis, place, extents_of(y.shape)[place]);
  }
  return y;
}

struct Cut {
  int axis;
  Slice::Range range;
};

/// Whether a run along the tensor's axis is a run along the value's, as a third of the channels is
/// when they are seen as queries, keys and values.
bool is_outermost(const Operand& x, const Cut& cut) {
  const Factors& factors = x.form.axes[cut.axis];
  if (factors.size() != 1 || factors[0].axis == kImages) return false;
  const auto [place, extent, stride] = factors[0];
  return extent * stride == extents_of(x.shape)[place] && (stride == 1 || cut.range.step == 1);
}

Operand sliced(Translation& t, std::vector<Cut> cuts) {
  Operand x = t.value(0);
  const Dims dims = x.dims();
  const auto within = [&](const Cut& cut, int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + dims[cut.axis] : index, 0, dims[cut.axis]);
  };
  for (const Cut& cut : cuts)
    require(within(cut, cut.range.begin) < within(cut, cut.range.end), "its slice is empty");
  std::erase_if(cuts, [&](const Cut& cut) { return dims[cut.axis] == 1; });
  if (!std::ranges::all_of(cuts, [&](const Cut& cut) { return is_outermost(x, cut); })) {
    Axes axes;
    for (const Cut& cut : cuts) axes.push_back(cut.axis);
    x = with_axes_apart(t, axes).first;
  }
  Slice op;
  Form form = x.form;
  for (const Cut& cut : cuts) {
    require(form.axes[cut.axis] == x.form.axes[cut.axis], "it lists an axis twice");
    const auto [place, extent, stride] = x.form.axes[cut.axis][0];
    const int64_t begin = within(cut, cut.range.begin);
    const int64_t end = within(cut, cut.range.end);
    op.axes[place] = stride == 1 ? cut.range
                                 : Slice::Range{static_cast<int>(begin * stride),
                                                static_cast<int>(end * stride)};
    form.axes[cut.axis] = merged({{place, (end - begin - 1) / cut.range.step + 1, stride}});
  }
  Operand y = t.add(op, {x});
  y.form = form;
  return y;
}

Operand picked(Translation& t, int axis, const Dims& indices) {
  const auto [x, placement] = with_axes_apart(t, {axis});
  Pick op{place_of(placement, axis), {}};
  require(!indices.empty(), "its slice is empty");
  for (const int64_t index : indices) op.indices.push_back(axis_among(index, x.dims()[axis]));
  return with_new_extents(t.add(op, {x}), placement, {axis});
}

void slice(Translation& t) {
  const Dims dims = t.view(0).dims();
  std::vector<Constants::SliceStep> steps = t.constants.slice_steps(t.node, dims.size());
  std::erase_if(steps,
                [](const auto& s) { return s.begin == 0 && s.end == INT32_MAX && s.step == 1; });
  std::vector<Cut> cuts;
  for (const auto& [axis, begin, end, step] : steps) {
    require(step > 0 || steps.size() == 1, "it reverses one of several axes");
    require(!t.view(0).form.moves(axis, kImages), "it changes the batch");
    if (step <= 0) return t.give(picked(t, axis, slice_indices(dims[axis], begin, end, step)));
    cuts.push_back({axis, {begin, end, step}});
  }
  t.give(sliced(t, cuts));
}

void split(Translation& t) {
  const Dims dims = t.view(0).dims();
  const int axis = t.own_axis(0, dims.size());
  Dims sizes = t.constants.list(t.node, "split", 1);
  if (sizes.empty())
    sizes.assign(t.node.output_size(), (dims[axis] - 1) / t.node.output_size() + 1);
  require(std::ssize(sizes) == t.node.output_size(), "its sizes do not match its outputs");
  int begin = 0;
  for (const int64_t size : sizes) {
    const int end = small(int64_t{begin} + small(size));
    t.give(sliced(t, {{axis, {std::exchange(begin, end), end}}}));
  }
}

void gather(Translation& t) {
  const int axis = t.own_axis(0, t.view(0).rank());
  const std::optional<Constant> indices = t.constants.input(t.node, 1);
  require(indices.has_value(), "it lacks an input");
  const Dims chosen = indices->integers();
  const int first = chosen.size() == 1 ? axis_among(chosen[0], t.view(0).dims()[axis]) : -1;
  Operand y = first >= 0 ? sliced(t, {{axis, {first, first + 1}}}) : picked(t, axis, chosen);
  const Form shaped = *Form{{y.form.axes[axis]}}.reshaped(indices->dims);
  y.form.axes.insert(y.form.axes.erase(y.form.axes.begin() + axis), shaped.axes.begin(),
                     shaped.axes.end());
  t.give(y);
}

void concat(Translation& t) {
  std::vector<Operand> inputs;
  for (int i = 0; i < t.node.input_size(); ++i) {
    if (t.is_value(i)) inputs.push_back(t.value(i));
  }
  // One of many positions best shows how the others should lie.
  const Operand lead =
      std::ranges::max(inputs, {}, [](const Operand& x) { return x.shape.size(); });
  const int axis = t.own_axis(1, lead.rank());
  const Placement placement = placement_for(lead, extents_per_image(lead.form), {{axis}});
  const int place = place_of(placement, axis);
  const Form others = rearranged(lead.form, placement).second.with_axis(axis, place, 1);
  inputs.clear();
  for (int i = 0; i < t.node.input_size(); ++i) {
    const Dims given = t.is_value(i) ? t.view(i).dims() : t.constant(i).dims();
    require(given.size() == lead.rank(), "its ranks differ");
    Dims wanted = t.is_value(i) ? lead.dims() : extents_per_image(lead.form);
    wanted[axis] = given[axis];
    if (t.is_value(i) && given != wanted)
      refuse("its inputs differ in size: {} and {}", to_string(lead.shape),
             to_string(t.view(i).shape));
    require(given == wanted, "its constant does not fit");
    const Operand& x = inputs.emplace_back(t.placed(i, placement));
    require(!t.is_value(i) || x.form.with_axis(axis, place, 1) == others,
            "it works across the batch");
  }
  Operand y = t.add(Concat{place}, inputs);
  y.form = others.with_axis(axis, place, extents_of(y.shape)[place]);
  y.type = lead.type;
  t.give(y);
}

void pad(Translation& t) {
  const size_t rank = t.view(0).rank();
  const Dims pads = t.constants.list(t.node, "pads", 1);
  Axes listed = axes_from(0, t.has_input(3) ? 0 : rank);
  for (const int64_t axis : t.constants.list(t.node, "axes", 3))
    listed.push_back(axis_among(axis, rank));
  const std::string mode = text_of(t.node, "mode", "constant");
  require(pads.size() == 2 * listed.size() && mode != "wrap" && t.scalar("value", 2, 0) == 0,
          "it pads other than with zeros, a reflection or the edge");
  std::map<int, std::pair<int, int>> margins;
  for (size_t i = 0; i < listed.size(); ++i) {
    const std::pair margin{small(pads[i]), small(pads[i + listed.size()])};
    require(mode == "constant" || std::min(margin.first, margin.second) >= 0,
            "it both crops and reflects");
    if (margin != std::pair{0, 0}) margins[listed[i]] = margin;
  }
  Axes axes;
  for (const auto& entry : margins) axes.push_back(entry.first);
  const auto [x, placement] = with_axes_apart(t, axes);
  Pad op{.mode = mode == "constant" ? Pad::Mode::zero
                 : mode == "edge"   ? Pad::Mode::edge
                                    : Pad::Mode::reflect};
  for (const auto& [axis, margin] : margins)
    std::tie(op.before[place_of(placement, axis)], op.after[place_of(placement, axis)]) = margin;
  t.give(with_new_extents(t.add(op, {x}), placement, axes));
}

void resize(Translation& t) {
  const Operand given = t.value(0);
  const auto [op, rows, columns] = resizing_of(t.node, given.dims(), t.constants, t.opset);
  const Axes axes = rows >= 0 ? Axes{rows, columns} : Axes{columns};
  Placement placement{axes_from(0, given.rank()), {axes.begin(), axes.end() - 1}, {columns}};
  std::erase_if(placement[kChannels], [&](int axis) { return contains(axes, axis); });
  for (const int axis : axes) require(!given.form.moves(axis, kImages), "it resizes the batch");
  t.give(with_new_extents(t.add(op, {t.placed(0, placement)}), placement, axes));
}

}  // namespace

Translators moving_translators() {
  return {{"Slice", slice}, {"Split", split},   {"Gather", gather},  {"Concat", concat},
          {"Pad", pad},     {"Resize", resize}, {"Upsample", resize}};
}

}  // namespace prune::onnx
