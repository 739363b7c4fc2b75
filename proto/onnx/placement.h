#pragma once
// Which of a tensor's axes to keep as channels, rows and columns, so that an operator of ours can
// work on it. Private to proto/.

#include "proto/onnx/operands.h"

namespace prune::onnx {

using Axes = std::vector<int>;
/// By axis of the value: the tensor's axes that make it, outermost first.
using Placement = std::array<Axes, 3>;

/// The axes from `first` to the last.
Axes axes_from(int first, size_t rank);

/// A tensor's extents for one image.
Dims extents_per_image(const Form& form);

/// One in which each of `sets` has an axis of the value to itself, the first the channels if
/// `first_is_channels`. It has room for these `extents`, and is the value's own if that will do.
/// Throws NotUnderstood.
Placement placement_for(const Operand& x, const Dims& extents, const std::vector<Axes>& sets,
                        bool first_is_channels = false);

/// One in which every operand, whose `extents` are given, has all or none of each axis of the
/// value.
Placement broadcasting_placement(const Operand& largest, const std::vector<Dims>& extents);

/// One that keeps the elements in their order.
Placement placement_in_order(size_t rank);

/// The axis of the value that holds this one of the tensor.
int place_of(const Placement& placement, int axis);

/// What makes the value that a tensor is under a placement, and the tensor's form in that.
std::pair<Rearrange, Form> rearranged(Form form, const Placement& placement);

}  // namespace prune::onnx
