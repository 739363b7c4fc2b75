#include "prune/inputs/pixels.h"

#include <algorithm>

#include "prune/labels/metadata.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// An array's numbers may be anything, so several of its images are looked at.
struct PixelRange {
  bool are_bytes = false;
  int channels = 0;
  float brightest = 0;
};

PixelRange pixel_range_of(const Dataset& dataset, int64_t memory) {
  constexpr int kImagesOfAnArray = 16;
  PixelRange range;
  with_first_images(dataset, dataset.holds_pictures() ? 1 : kImagesOfAnArray, memory,
                    [&](const Image& image) {
                      range = {image.order != Image::Order::as_needed, image.shape.c,
                               std::max(range.brightest, std::ranges::max(image.pixels))};
                    });
  return range;
}

float largest_of(const std::vector<float>& values, float otherwise) {
  return values.empty() ? otherwise : std::ranges::max(values);
}

void suit_to(const PixelRange& range, Preprocess& steps, Log& log) {
  // Neither ordinary images from 0 to 1 nor standardised ones come near this.
  constexpr float kSurelyOf255 = 16;
  constexpr float kSurelyStandardised = 4;
  const float mean = largest_of(steps.mean, 0);
  const float deviation = largest_of(steps.std, 1);
  if (!range.are_bytes && range.brightest > 0 && range.brightest <= kSurelyStandardised &&
      mean > kSurelyOf255)
    refuse(
        "preprocess: its mean suits pixels from 0 to 255, and the images reach only {:.2g}. "
        "Divide mean and std by 255, or leave them out if the images are ready for the model",
        range.brightest);
  const bool reach_255 =
      range.are_bytes || (range.brightest > kSurelyOf255 && range.brightest <= 255);
  if (!reach_255 || mean > 1 || deviation > 1 || (mean <= 0 && deviation == 1) ||
      !steps.mean_file.empty())
    return;
  if (steps.std.empty()) steps.std = {1};
  for (std::vector<float>* values : {&steps.mean, &steps.std}) {
    for (float& value : *values) value *= 255;
  }
  log.note("The preprocessing's mean and std are applied to pixels from 0 to 1.");
}

/// How Ultralytics' loader prepares a picture for a model of theirs.
std::optional<Preprocess> exporters_steps(const Graph& graph, const Shape& input) {
  const std::string task = task_of(graph);
  if (task == "classify" && input.h == input.w)
    return {{.resize = input.h, .crop = input.h, .std = {255}}};
  if (task.empty() || graph.detection_layout != "yolov8") return std::nullopt;
  return {
      {.std = {255}, .letterbox = {{.align = Letterbox::Align::centre, .like_ultralytics = true}}}};
}

}  // namespace

Preprocess preprocess_of(const std::optional<Preprocess>& given, const Model::Contents& model) {
  if (given || !model.data_layer) return given.value_or(Preprocess());
  Preprocess preprocess = model.data_layer->preprocess;
  preprocess.mean_file = locate_beside(model.source.model, preprocess.mean_file);
  return preprocess;
}

Preprocess preprocess_for(const Dataset& dataset, std::optional<Preprocess> given,
                          const Model::Contents& model, const Shape& input, int64_t memory,
                          Log& log) {
  if (!given && dataset.holds_pictures()) given = exporters_steps(model.graph, input);
  Preprocess steps = preprocess_of(given, model);
  const PixelRange range = pixel_range_of(dataset, memory);
  const bool has_first_defaults = model.source.format_version == 1;
  if (!steps.color && input.c == 3) {
    steps.color = model.format == Format::onnx && !has_first_defaults ? Color::rgb : Color::bgr;
    if (model.format == Format::onnx && has_first_defaults && range.are_bytes)
      log.warn(
          "with 'format_version: 1' and no color, the model gets BGR. Most ONNX models take RGB");
  }
  if (!given && !model.data_layer && range.are_bytes)
    log.warn(
        "no preprocessing was given, so the model gets raw pixels from 0 to 255; see --preprocess");
  if (given && given->color == Color::bgr && !range.are_bytes && range.channels == 3 &&
      input.c == 3)
    log.warn(
        "'color: bgr' reorders only an array of bytes. This one is taken to be in the model's "
        "order already; save it as uint8 if it is RGB");
  if (given && !has_first_defaults) suit_to(range, steps, log);
  if (given || steps.mean_file.empty() || is_there(steps.mean_file)) return steps;
  const std::string missing =
      fmt::format("{}: layer '{}' needs the mean file '{}', which does not exist", model.name(),
                  model.data_layer->name, steps.mean_file.string());
  if (!model.has_random_weights()) refuse("{}: supply it, or give --preprocess", missing);
  log.warn(missing);
  steps.mean_file.clear();
  return steps;
}

}  // namespace prune
