// Resolution: every layer works on smaller maps, with the weights that it had.

#include <algorithm>
#include <bit>
#include <cmath>

#include "prune/methods/outlines.h"
#include "prune/surgery/resize.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// Empty if the model's format can shrink an image as we do.
std::string obstacle_to_resize(const Graph& graph) {
  constexpr int kFirstOpsetThatCan = 11;
  if (graph.opset >= kFirstOpsetThatCan) return "";
  return fmt::format("{}, so a lower resolution needs 'input: shrink'",
                     graph.opset == 0 ? "Caffe has no layer that resizes"
                                      : "ONNX shrinks images well only from opset 11");
}

/// `full` with this shorter side, and the other in proportion, to a multiple of `step`.
Shape with_shorter_side(const Shape& full, int side, int step) {
  const auto scaled = [&](int extent) {
    const double exact = 1.0 * extent * side / std::min(full.h, full.w);
    return std::min(extent, step * static_cast<int>(std::lround(exact / step)));
  };
  return {full.c, scaled(full.h), scaled(full.w)};
}

Shape given_input(const Graph& graph, const Resolution& resolution) {
  const Shape& full = graph.shape(graph.inputs.front());
  const auto [height, width] = resolution;
  if (width > 0 ? height > full.h || width > full.w : height > std::min(full.h, full.w))
    refuse("it is larger than the model's input of {}", to_string(full));
  const Shape input = width > 0 ? Shape{full.c, height, width} : with_shorter_side(full, height, 1);
  resized(graph, input);
  return input == full ? Shape() : input;
}

/// Empty if the network may be given only the middle of the image.
std::string obstacle_to_zoom(const Graph& graph, const Recipe& recipe) {
  if (recipe.input != Input::keep) return "it needs 'input: keep'";
  const auto is_map = [&](ValueId value) { return graph.shape(value).area() > 1; };
  return std::ranges::any_of(graph.outputs, is_map) ? "an output is a map of the whole image" : "";
}

}  // namespace

void add_resolutions(Outlines& outlines, const Rules& rules, Log& log) {
  const Recipe& recipe = rules.recipe;
  const Graph& graph = rules.original.graph;
  outlines.given.keeps_input = recipe.input == Input::keep;
  std::string obstacle = outlines.given.keeps_input ? obstacle_to_resize(graph) : "";
  const bool is_writable = obstacle.empty();
  const std::string no_zoom = obstacle_to_zoom(graph, recipe);
  outlines.may_zoom = no_zoom.empty() && !recipe.zoom;
  if (recipe.zoom > 1) {
    if (!no_zoom.empty()) refuse("{}: zoom: {}", recipe.name, no_zoom);
    outlines.given.zoom = *recipe.zoom;
  }
  if (recipe.resolution) {
    naming(recipe.name + ": resolution", [&] {
      outlines.given.input = given_input(graph, *recipe.resolution);
      if (outlines.given.input.known() && !is_writable) refuse("{}", obstacle);
    });
  }
  if (recipe.zoom > 1 && !outlines.given.input.known())
    refuse("{}: zoom: it needs a resolution below the model's own", recipe.name);
  if (recipe.resolution || !recipe.methods.resolution || !recipe.target ||
      recipe.target->kind == Target::Kind::parameters)
    return;
  const Shape& full = graph.shape(graph.inputs.front());
  const int side = std::min(full.h, full.w);
  // Steps of a power of two include every size that all the strides divide.
  const int step = static_cast<int>(std::bit_floor(std::max(side / 12U, 1U)));
  for (int size = (side - 1) / step * step; is_writable && 4 * size >= side; size -= step) {
    try {
      resized(graph, with_shorter_side(full, size, step));
      outlines.inputs.push_back(with_shorter_side(full, size, step));
    } catch (const InputError& error) {
      if (obstacle.empty()) obstacle = error.what();
    }
  }
  if (outlines.inputs.empty() && !obstacle.empty())
    log.note(fmt::format("The resolution stays as it is: {}.", obstacle));
}

}  // namespace prune
