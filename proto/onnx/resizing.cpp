#include "proto/onnx/resizing.h"

#include <algorithm>
#include <cmath>

#include "runtime/graph/resampling.h"

namespace prune::onnx {
namespace {

Resize settings_of(const NodeProto& node, int opset) {
  using enum Resize::Mode;
  using enum Resize::Grid;
  static const std::map<std::string, Resize::Mode> kModes{{"linear", linear},
                                                          {"cubic", cubic},
                                                          {"floor", floor},
                                                          {"ceil", ceil},
                                                          {"round_prefer_floor", nearest_down},
                                                          {"round_prefer_ceil", nearest_up}};
  static const std::map<std::string, Resize::Grid> kGrids{{"half_pixel", edges},
                                                          {"pytorch_half_pixel", edges},
                                                          {"asymmetric", starts},
                                                          {"align_corners", corners},
                                                          {"half_pixel_symmetric", middles},
                                                          {"tf_half_pixel_for_nn", shifted}};
  std::string mode = text_of(node, "mode", "nearest");
  if (mode == "nearest")
    mode = text_of(node, "nearest_mode", opset < 11 ? "floor" : "round_prefer_floor");
  const std::string grid =
      text_of(node, "coordinate_transformation_mode", opset < 11 ? "asymmetric" : "half_pixel");
  require(kModes.contains(mode) && kGrids.contains(grid), "it crops, or its mode is unknown");
  return {.mode = kModes.at(mode),
          .grid = kGrids.at(grid),
          .cubic_coefficient = real_of(node, "cubic_coeff_a", -0.75F),
          .excludes_outside = integer_of(node, "exclude_outside", 0) != 0,
          .antialias = integer_of(node, "antialias", 0) != 0};
}

/// The scales or the sizes, as the node lists them.
std::vector<double> listed_values(const NodeProto& node, const Constants& constants, int input) {
  if (const auto* scales = find_attribute(node, "scales"))
    return {scales->floats().begin(), scales->floats().end()};
  return constants.input(node, input).value_or(Constant()).values;
}

}  // namespace

Resizing resizing_of(const NodeProto& node, const Dims& dims, const Constants& constants,
                     int opset) {
  const int rank = static_cast<int>(dims.size());
  const bool by_size = node.input_size() > 3 && !node.input(3).empty();
  const std::vector<double> listed = listed_values(node, constants,
                                                   by_size      ? 3
                                                   : opset < 11 ? 1
                                                                : 2);
  const std::vector<int> all = first_indices(rank);
  const Dims axes = integers_of(node, "axes", {all.begin(), all.end()});
  require(rank > 1 && !axes.empty() && listed.size() == axes.size(),
          "it has neither scales nor sizes");
  std::vector<double> wanted =
      by_size ? std::vector<double>(dims.begin(), dims.end()) : std::vector(rank, 1.0);
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    require(listed[i] > 0 && listed[i] < 1 << 24, "a size of its is out of range");
    wanted[axis_among(axes[i], rank)] = listed[i];
    ratios.push_back(listed[i] / static_cast<double>(dims[axis_among(axes[i], rank)]));
  }
  const std::string policy = text_of(node, "keep_aspect_ratio_policy", "stretch");
  if (by_size && policy != "stretch") {
    const double ratio =
        policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
    for (const int64_t axis : axes) {
      double& size = wanted[axis_among(axis, rank)] =
          ratio * static_cast<double>(dims[axis_among(axis, rank)]);
      require(std::abs(size - std::round(size)) < 1e-6,
              "it keeps an aspect that its pixels cannot");
      size = std::round(size);
    }
  }
  std::vector<int> changed = all;
  std::erase_if(changed, [&](int axis) {
    return wanted[axis] == (by_size ? static_cast<double>(dims[axis]) : 1);
  });
  if (rank > 3 && (changed.empty() || changed[0] >= rank - 2)) changed = {rank - 2, rank - 1};
  if (changed.empty()) changed = {rank - 1};
  require(changed.size() <= 2, "it resizes more than two axes");
  Resizing resizing{settings_of(node, opset), changed.size() == 2 ? changed[0] : -1,
                    changed.back()};
  Resize& op = resizing.op;
  if (by_size) op.size = {1, 1};
  for (const int axis : changed) {
    const int own = axis == resizing.columns ? 1 : 0;
    if (by_size) op.size[own] = static_cast<int>(wanted[axis]);
    if (!by_size) op.scale[own] = static_cast<float>(wanted[axis]);
    const float length =
        by_size ? static_cast<float>(wanted[axis]) : op.scale[own] * static_cast<float>(dims[axis]);
    // Only there does PyTorch's grid differ: it takes the first pixel, not the middle one.
    require(dims[axis] == 1 || length >= 2 ||
                text_of(node, "coordinate_transformation_mode", "") != "pytorch_half_pixel",
            "it shrinks an axis to one pixel");
    require(op.grid != Resize::Grid::corners || length == std::floor(length),
            "it aligns the corners of part of a pixel, and runtimes disagree about that");
    require(opset >= 11 || op.mode == Resize::Mode::linear || op.scale[own] >= 1,
            "it shrinks by an early rule, and runtimes disagree about that");
  }
  return resizing;
}

Constant resized_constant(const Constant& tensor, const Resizing& resizing) {
  const auto& [op, rows, columns] = resizing;
  require(columns + 1 == std::ssize(tensor.dims) && (rows < 0 || rows + 1 == columns) &&
              !tensor.values.empty(),
          "it cannot be folded");
  Shape shape{1, rows < 0 ? 1 : static_cast<int>(tensor.dims[rows]),
              static_cast<int>(tensor.dims[columns])};
  shape.c = static_cast<int>(std::ssize(tensor.values) / shape.area());
  const auto extent = [&settings = op](int axis, int input) {
    const float scaled = std::min(static_cast<float>(input) * settings.scale[axis], 0x1p30F);
    return settings.size[axis] > 0 ? settings.size[axis] : static_cast<int>(scaled);
  };
  const int height = extent(0, shape.h);
  const int width = extent(1, shape.w);
  const int64_t count = element_count({shape.c, height, width});
  require(count > 0 && count <= kMaxComputedValues, "it is too large to fold");
  std::vector<float> values(count);
  resample(std::vector<float>(tensor.values.begin(), tensor.values.end()), shape,
           resizing_map(op, kRows, shape.h, height), resizing_map(op, kColumns, shape.w, width),
           values);
  Constant result{tensor.dims, {values.begin(), values.end()}, tensor.type};
  if (rows >= 0) result.dims[rows] = height;
  result.dims[columns] = width;
  return result;
}

}  // namespace prune::onnx
