// Operators that only see the same numbers another way. Nothing is moved until an operator needs
// it.

#include <algorithm>

#include "proto/onnx/translation.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

/// A first input with these dimensions. It may have to be laid out in its own order first.
Operand reshaped(Translation& t, const Dims& dims) {
  Operand x = t.view(0);
  if (!x.form.reshaped(dims)) x = t.placed(0, {{{}, {}, axes_from(0, x.rank())}});
  const std::optional<Form> form = x.form.reshaped(dims);
  require(form.has_value(), "it changes the batch");
  x.form = *form;
  return x;
}

/// An axis that is all the channels in another order, as after a shuffle, or -1.
int shuffled_axis(const Operand& x) {
  const int axis = x.form.axis_along(kChannels);
  if (axis < 0) return -1;
  const Factors& factors = x.form.axes[axis];
  return factors.size() > 1 && extent_of(factors) == x.shape.c &&
                 std::ranges::all_of(factors, [](const Factor& f) { return f.axis == kChannels; })
             ? axis
             : -1;
}

void reshape(Translation& t) {
  const Operand given = t.view(0);
  const Dims dims = t.constants.reshaped(t.node, given.dims());
  const int64_t size = given.shape.size();
  if (given.form.is_in_order(given.shape) && given.rank() > 0 && given.dims()[0] == t.batch &&
      (dims == Dims{t.batch, size} || dims == Dims{t.batch, size, 1, 1})) {
    Operand y = t.add(Flatten{}, {given});
    y.form = Form::channels_first(t.batch, y.shape, dims.size());
    return t.give(y);
  }
  Operand x = reshaped(t, dims);
  // As a pick, a shuffle lets each channel go alone.
  if (const int axis = shuffled_axis(x); axis >= 0) {
    const std::vector<int64_t> order = offsets_of(x.form.axes[axis], {1, 0, 0});
    x = t.add(Pick{kChannels, {order.begin(), order.end()}}, {x});
    x.form = x.form.with_axis(axis, kChannels, x.shape.c);
  }
  t.give(x);
}

void transpose(Translation& t) {
  Operand x = t.view(0);
  const Axes all = axes_from(0, x.rank());
  const Dims order = integers_of(t.node, "perm", {all.rbegin(), all.rend()});
  require(std::ranges::is_permutation(order, all), "its order is not one of its axes");
  x.form = x.form.transposed(order);
  t.give(x);
}

void give_repeated(Translation& t, Operand x, const Dims& repeats) {
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    require(repeats[axis] > 0 && repeats[axis] % kAnyBatch != 0, "it changes the batch");
    x.form.axes[axis].insert(x.form.axes[axis].begin(), {kRepeats, small(repeats[axis])});
    require(element_count(extents_per_image(x.form)) <= kMaxTensorElements,
            "a tensor of its is too large");
    x.form.axes[axis] = merged(x.form.axes[axis]);
  }
  t.give(x);
}

void expand(Translation& t) {
  Operand x = t.view(0);
  Dims repeats = t.constants.list(t.node, "shape", 1);
  require(repeats.size() <= kMaxRank, "it has too many axes");
  if (repeats.size() > x.rank())
    x.form.axes.insert(x.form.axes.begin(), repeats.size() - x.rank(), {});
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t extent = x.dims()[axis];
    require(extent == 1 || repeats[axis] == 1 || repeats[axis] == extent,
            "its inputs do not broadcast");
    if (extent > 1) repeats[axis] = 1;
  }
  give_repeated(t, x, repeats);
}

void tile(Translation& t) {
  const Dims repeats = t.constants.list(t.node, "repeats", 1);
  require(repeats.size() == t.view(0).rank(), "its repeats do not match its axes");
  give_repeated(t, t.view(0), repeats);
}

/// DepthToSpace and SpaceToDepth, as the specification reshapes and transposes.
void move_blocks(Translation& t) {
  const Dims dims = t.view(0).dims();
  const int64_t b = small(integer_of(t.node, "blocksize", 0));
  require(dims.size() == 4 && b > 0, "its blocks do not fit its input");
  const auto [n, c, h, w] = std::array{dims[0], dims[1], dims[2], dims[3]};
  const bool channels_first = text_of(t.node, "mode", "DCR") == "CRD";
  Dims split{n, c, h / b, b, w / b, b};
  Dims order = channels_first ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4};
  Dims joined{n, c * b * b, h / b, w / b};
  if (t.type == "DepthToSpace") {
    split = channels_first ? Dims{n, c / (b * b), b, b, h, w} : Dims{n, b, b, c / (b * b), h, w};
    order = channels_first ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2};
    joined = {n, c / (b * b), h * b, w * b};
  }
  require(element_count(split) == element_count(dims), "its blocks do not fit its input");
  Operand x = reshaped(t, split);
  x.form = *x.form.transposed(order).reshaped(joined);
  t.give(x);
}

/// We compute in float, whatever the file does.
void cast(Translation& t) {
  Operand x = t.view(0);
  int type = static_cast<int>(integer_of(t.node, "to", 0));
  if (t.type == "CastLike" && t.has_input(1))
    type = t.is_value(1) ? t.view(1).type : t.constants.type_of(t.node.input(1));
  require(is_floating(type) || type == x.type, "it casts to other than float or float16");
  x.type = type;
  t.give(x);
}

}  // namespace

Translators view_translators() {
  return {{"Identity", [](Translation& t) { t.give(t.view(0)); }},
          {"Cast", cast},
          {"CastLike", cast},
          {"Reshape", reshape},
          {"Flatten", reshape},
          {"Squeeze", reshape},
          {"Unsqueeze", reshape},
          {"Transpose", transpose},
          {"Expand", expand},
          {"Tile", tile},
          {"DepthToSpace", move_blocks},
          {"SpaceToDepth", move_blocks}};
}

}  // namespace prune::onnx
