// Resolution: every layer works on smaller maps, with the weights that it had.

#include <algorithm>
#include <bit>
#include <cmath>

#include "prune/evaluate/answers.h"
#include "prune/labels/metadata.h"
#include "prune/outlines/method.h"
#include "prune/surgery/resize.h"
#include "runtime/error.h"

namespace prune {
namespace {

bool has_anchors(const Graph& graph) { return answers_of(graph).any(&Traits::has_anchors); }

/// Empty if the model's format can shrink an image as we do.
std::string obstacle_to_resize(const Graph& graph) {
  constexpr int kFirstOpsetThatCan = 11;
  if (has_anchors(graph))
    return "a detector's anchors cannot be resized, so a lower resolution needs 'input: shrink'";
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

void require_resizable(const Graph& graph, const Shape& input) {
  const Graph small = resized(graph, input);

  if (!has_anchors(graph)) return require_plain_maps(graph, small);
  if (!has_anchors(small))
    refuse("at {}, its outputs no longer have the layout '{}'", to_string(input),
           graph.detection_layout);
}

/// Whether a model of symbolic size, at this resolution, would fail at sizes where it now runs.
bool loses_sizes(const Graph& graph, const Shape& input, const Outline& given) {
  return graph.has_open_size && (freezes_a_size(graph, input) ||
                                 (given.keeps_input && (given.zoom > 1 || !takes_any_size(graph))));
}

Shape given_input(const Graph& graph, const Resolution& resolution) {
  const Shape& full = graph.shape(graph.inputs.front());
  const auto [height, width] = resolution;
  if (width > 0 ? height > full.h || width > full.w : height > std::min(full.h, full.w))
    refuse("it is larger than the model's input of {}", to_string(full));
  const Shape input = width > 0 ? Shape{full.c, height, width} : with_shorter_side(full, height, 1);
  require_resizable(graph, input);
  return input == full ? Shape() : input;
}

/// Empty if the network may be given only the middle of the image.
std::string obstacle_to_zoom(const Graph& graph, const Recipe& recipe) {
  if (recipe.input != Input::keep) return "it needs 'input: keep'";
  const auto is_map = [&](ValueId value) { return graph.shape(value).area() > 1; };
  return std::ranges::any_of(graph.outputs, is_map) ? "an output is a map of the whole image" : "";
}

/// The side of the patches that the first layer cuts the image into, or 1.
int patch_side(const Graph& graph) {
  const auto first = std::ranges::find_if(graph.nodes, &Node::has_filters);
  const auto* op = first == graph.nodes.end() ? nullptr : first->as<Convolution>();
  return op != nullptr && op->window.x.size == op->window.x.stride ? op->window.x.stride : 1;
}

/// From the largest, to a quarter of each side.
std::vector<Shape> proportional_inputs(const Shape& full, int patch) {
  const int side = std::min(full.h, full.w);
  // Steps of a power of two include every size that all the strides divide.
  const int step = std::max(static_cast<int>(std::bit_floor(side / 24U)) / patch, 1) * patch;
  std::vector<Shape> inputs;
  for (int size = (side - 1) / step * step; 4 * size >= side; size -= step)
    inputs.push_back(with_shorter_side(full, size, step));
  return inputs;
}

constexpr int kCoarsestStride = 32;

/// A letterbox of the pictures' own proportions wastes less on its margins. These are the shapes
/// that show the pictures largest for their area, on the geometric mean, from the largest down.
std::vector<Shape> letterbox_inputs(const Shape& full, const ImageSource& images) {
  constexpr int kMostImages = 200;
  constexpr double kLeastSaving = 0.93;
  std::vector<Box> frames;
  for (int i = 0; i < images.size(); i += images.size() / kMostImages + 1) {
    try {
      frames.push_back(images.frame(i));
    } catch (const InputError&) {
      continue;  // Calibration reports it.
    }
  }
  std::vector<std::pair<Shape, double>> scales;
  for (int h = full.h; 4 * h >= full.h; h -= kCoarsestStride) {
    for (int w = full.w; 4 * w >= full.w; w -= kCoarsestStride) {
      double sum = 0;
      for (const Box& frame : frames)
        sum +=
            std::log(std::min(1.0 * h / full.h / frame.height(), 1.0 * w / full.w / frame.width()));
      scales.emplace_back(Shape{full.c, h, w},
                          sum / static_cast<double>(std::max<size_t>(frames.size(), 1)));
    }
  }
  // Of shapes that cost about the same, the one whose pixels show most.
  const auto yield = [](const auto& one) { return 2 * one.second - std::log(one.first.area()); };
  std::vector<Shape> inputs;
  for (auto most = static_cast<double>(full.area()) - 1;;) {
    std::erase_if(scales,
                  [&](const auto& one) { return static_cast<double>(one.first.area()) > most; });
    if (scales.empty()) return inputs;
    const auto best =
        std::ranges::max(scales, {}, [&](const auto& one) { return one.second + yield(one); });
    most = kLeastSaving * static_cast<double>(inputs.emplace_back(best.first).area());
  }
}

std::vector<Outline> lower_resolutions(Outlines& outlines, const Rules& rules,
                                       const ImageSource& images, Log& log) {
  const Recipe& recipe = rules.recipe;
  const Graph& graph = rules.original.graph;
  outlines.given.keeps_input = recipe.input == Input::keep;
  std::string obstacle = outlines.given.keeps_input ? obstacle_to_resize(graph) : "";
  const bool is_writable = obstacle.empty();
  const std::string no_zoom = obstacle_to_zoom(graph, recipe);
  outlines.may_zoom =
      no_zoom.empty() && !recipe.zoom && recipe.chooses_zoom && !graph.has_open_size;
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
  if (const Shape& input = outlines.given.input;
      input.known() && loses_sizes(graph, input, outlines.given)) {
    outlines.fixes_size = true;
    const Shape& taken = outlines.given.keeps_input ? graph.shape(graph.inputs.front()) : input;
    log.warn(
        fmt::format("the original takes images of any size, and at a lower resolution the new "
                    "model takes only {}x{}",
                    taken.h, taken.w));
  }
  if (recipe.zoom > 1 && !outlines.given.input.known())
    refuse("{}: zoom: it needs a resolution below the model's own", recipe.name);
  if (recipe.resolution || !recipe.methods.resolution || !recipe.target ||
      recipe.target->kind == Target::Kind::parameters)
    return {};
  std::vector<Outline> choices;
  const Shape& full = graph.shape(graph.inputs.front());
  const bool may_reshape = has_anchors(graph) && full.h % kCoarsestStride == 0 &&
                           full.w % kCoarsestStride == 0 && images.letterboxed_at(full);
  for (const Shape& input : !is_writable  ? std::vector<Shape>()
                            : may_reshape ? letterbox_inputs(full, images)
                                          : proportional_inputs(full, patch_side(graph))) {
    try {
      require_resizable(graph, input);
      if (loses_sizes(graph, input, outlines.given))
        refuse(
            "the model would no longer take every size. If one will do, export it for that size or "
            "set 'resolution'");
      choices.push_back({input, outlines.given.keeps_input, {}, outlines.given.zoom});
    } catch (const InputError& error) {
      if (obstacle.empty()) obstacle = error.what();
    }
  }
  if (choices.empty() && !obstacle.empty())
    log.note(fmt::format("The resolution stays as it is: {}.", obstacle));
  return choices;
}

/// A classifier expects objects of a certain size in pixels (Touvron et al., arXiv 1906.06423), so
/// a zoom can win back more than the edges were worth. The best zoom grows as the resolution falls.
std::vector<double> best_zooms(const std::vector<Outline>& choices, const Workshop& shop) {
  constexpr double kZoomStep = 0.125;
  constexpr double kWorthwhile = 0.97;
  const Graph& graph = shop.original.graph;
  const Shape& full = graph.shape(graph.inputs.front());
  Stage stage(shop.calibration.context.log, "Zoom", static_cast<double>(choices.size()));
  std::vector<double> zooms;
  double zoom = 1;
  for (const Outline& choice : choices) {
    const auto error_at = [&](double tried) {
      return shop.judge().divergence_before_refit(resized(graph, choice.input), tried);
    };
    // At most half of what the resolution has lost.
    if (std::pow(zoom + kZoomStep, 2) * choice.input.h <= full.h &&
        error_at(zoom + kZoomStep) < kWorthwhile * error_at(zoom))
      zoom += kZoomStep;
    zooms.push_back(zoom);
    stage.advance();
  }
  return zooms;
}

class ResolutionMethod final : public OutlineMethod {
 public:
  std::string name() const override { return "resolution"; }
  bool is_plain() const override { return true; }

  std::vector<Outline> choices(Outlines& outlines, const Rules& rules, const ImageSource& images,
                               Log& log) const override {
    return lower_resolutions(outlines, rules, images, log);
  }

  /// They have no errors: no refit repairs a resolution, so those would not compare with the
  /// others'.
  std::vector<Rung> rungs(const std::vector<Outline>& choices,
                          const Workshop& shop) const override {
    std::vector<Rung> found;
    found.reserve(choices.size());
    for (const Outline& choice : choices) found.push_back({choice});
    if (!shop.outlines.may_zoom || shop.calibration.most_variants == 1 ||
        answers_of(shop.original.graph).classes < 0)
      return found;
    const std::vector<double> zooms =
        shop.calibration.context.agreed([&] { return best_zooms(choices, shop); });
    for (size_t k = 0; k < zooms.size(); ++k) found[k].outline.zoom = zooms[k];
    return found;
  }

  void take(const Outline& from, Outline& into) const override {
    into.input = from.input;
    into.zoom = from.zoom;
  }

  void record(const Outline& outline, const Original&, Recipe& plan) const override {
    plan.resolution.reset();
    if (outline.input.known()) plan.resolution = {outline.input.h, outline.input.w};
    plan.zoom = outline.zoom > 1 ? std::optional(outline.zoom) : std::nullopt;
  }

  std::string describe(const Outline& outline, const Original&) const override {
    if (!outline.input.known()) return "";
    return fmt::format("works at {}x{}{}", outline.input.h, outline.input.w,
                       outline.zoom > 1
                           ? fmt::format(", on the middle {:.0f}% of each side", 100 / outline.zoom)
                           : "");
  }
};

}  // namespace

const OutlineMethod& resolution_method() {
  static const ResolutionMethod kMethod;
  return kMethod;
}

}  // namespace prune
