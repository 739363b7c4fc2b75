#include "proto/onnx/placement.h"

#include <algorithm>

#include "proto/onnx/constants.h"

namespace prune::onnx {
namespace {

Factors without_images(Factors factors) {
  std::erase_if(factors, [](const Factor& factor) { return factor.axis == kImages; });
  return merged(factors);
}

/// None if an axis of the tensor spans two of the value's.
std::optional<Placement> own_placement(const Operand& x) {
  Placement placement;
  for (int axis = 0; axis < std::ssize(x.form.axes); ++axis) {
    const Factors factors = without_images(x.form.axes[axis]);
    if (factors.empty()) continue;
    if (factors.size() > 1 || factors[0].axis == kRepeats) return std::nullopt;
    placement[factors[0].axis].push_back(axis);
  }
  for (Axes& axes : placement)
    std::ranges::sort(axes, std::greater(),
                      [&](int axis) { return without_images(x.form.axes[axis])[0].stride; });
  return placement;
}

/// Gives an axis that is 1 in the tensor an axis of the value that is 1 too.
bool make_room(Placement& placement, int axis, size_t rank, bool as_channels) {
  if (place_of(placement, axis) >= 0) return true;
  const int usual = as_channels || axis == 1 ? kChannels
                    : rank == 4 && axis == 2 ? kRows
                                             : kColumns;
  for (const int place : std::initializer_list<int>{usual, kColumns, kRows, kChannels}) {
    if (!placement[place].empty()) continue;
    placement[place] = {axis};
    return true;
  }
  return false;
}

/// The axis that best deserves to stay the channels: the outermost of those made only of channels.
int channel_axis(const Form& form) {
  std::pair<int64_t, int> best{-1, -1};
  for (int axis = 0; axis < std::ssize(form.axes); ++axis) {
    const Factors factors = without_images(form.axes[axis]);
    if (!form.moves(axis, kChannels)) continue;
    best = std::max(best, {factors.size() == 1 ? factors[0].stride : 0, axis});
  }
  return best.second;
}

/// `parts` are at most three. The one with the channels keeps them.
Placement in_order_of_axes(std::vector<Axes> parts, int channels) {
  std::erase(parts, Axes());
  Placement placement;
  std::ranges::sort(parts);
  auto own =
      std::ranges::find_if(parts, [&](const Axes& part) { return contains(part, channels); });
  if (own == parts.end() && parts.size() == 3) own = parts.begin();
  if (own != parts.end()) {
    placement[kChannels] = *own;
    parts.erase(own);
  }
  std::copy_backward(parts.begin(), parts.end(), placement.end());
  return placement;
}

}  // namespace

Axes axes_from(int first, size_t rank) {
  Axes axes = first_indices(static_cast<int>(rank));
  axes.erase(axes.begin(), axes.begin() + first);
  return axes;
}

Dims extents_per_image(const Form& form) {
  Dims extents;
  for (const Factors& axis : form.axes) extents.push_back(extent_of(without_images(axis)));
  return extents;
}

int place_of(const Placement& placement, int axis) {
  for (int place = 0; place < 3; ++place) {
    if (contains(placement[place], axis)) return place;
  }
  return -1;
}

Placement placement_for(const Operand& x, const Dims& extents, const std::vector<Axes>& sets,
                        bool first_is_channels) {
  Axes rest;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    const bool in_set =
        std::ranges::any_of(sets, [&](const Axes& set) { return contains(set, axis); });
    require(!in_set || !x.form.moves(axis, kImages), "it works across the batch");
    if (!in_set && extents[axis] > 1) rest.push_back(axis);
  }
  if (std::optional<Placement> own = own_placement(x)) {
    bool suits = true;
    for (const Axes& set : sets) {
      const bool as_channels = first_is_channels && &set == sets.data();
      suits = suits && make_room(*own, set[0], x.rank(), as_channels) &&
              (*own)[as_channels ? kChannels : place_of(*own, set[0])] == set;
    }
    for (const int axis : rest) suits = suits && make_room(*own, axis, x.rank(), false);
    if (suits) return *own;
  }
  require(sets.size() + (rest.empty() ? 0 : 1) <= 3, "it works along too many axes at once");
  const int channels = first_is_channels ? sets[0][0] : channel_axis(x.form);
  std::vector<Axes> parts = sets;
  if (contains(rest, channels) && parts.size() < 2) {
    std::erase(rest, channels);
    parts.push_back({channels});
  }
  if (rest.size() > 1 && parts.size() < 2) {
    parts.push_back({rest.back()});
    rest.pop_back();
  }
  parts.push_back(rest);
  return in_order_of_axes(parts, channels);
}

Placement broadcasting_placement(const Operand& largest, const std::vector<Dims>& extents) {
  Dims whole(largest.rank(), 1);
  std::vector<unsigned> having(largest.rank());  // By axis, a bit for each operand.
  std::map<unsigned, Axes> alike;
  for (int axis = 0; axis < std::ssize(whole); ++axis) {
    for (const Dims& own : extents) {
      require(own[axis] == 1 || whole[axis] == 1 || own[axis] == whole[axis],
              "its inputs do not broadcast");
      whole[axis] = std::max(whole[axis], own[axis]);
      having[axis] = 2 * having[axis] + (own[axis] > 1 ? 1 : 0);
    }
    if (whole[axis] > 1) alike[having[axis]].push_back(axis);
  }
  Placement usual = placement_for(largest, whole, {});
  const auto is_even = [&](const Axes& axes) {
    return std::ranges::all_of(axes, [&](int axis) { return having[axis] == having[axes[0]]; });
  };
  if (std::ranges::all_of(usual, is_even)) return usual;
  require(alike.size() <= 3, "it broadcasts in too many ways at once");
  std::vector<Axes> parts;
  parts.reserve(alike.size());
  for (const auto& entry : alike) parts.push_back(entry.second);
  return in_order_of_axes(parts, channel_axis(largest.form));
}

Placement placement_in_order(size_t rank) {
  Placement placement;
  for (size_t axis = 0; axis < rank; ++axis)
    placement[axis < 2          ? kChannels
              : axis + 1 < rank ? kRows
                                : kColumns]
        .push_back(static_cast<int>(axis));
  return placement;
}

std::pair<Rearrange, Form> rearranged(Form form, const Placement& placement) {
  Rearrange op;
  for (int place = 0; place < 3; ++place) {
    Factors& sources = op.axes[place];
    int64_t stride = 1;
    for (auto axis = placement[place].rbegin(); axis != placement[place].rend(); ++axis) {
      for (auto factor = form.axes[*axis].rbegin(); factor != form.axes[*axis].rend(); ++factor) {
        if (factor->axis == kImages) continue;
        sources.insert(sources.begin(), std::exchange(*factor, {place, factor->extent, stride}));
        stride *= factor->extent;
      }
      form.axes[*axis] = merged(form.axes[*axis]);
    }
    sources = merged(sources);
  }
  return {op, form};
}

}  // namespace prune::onnx
