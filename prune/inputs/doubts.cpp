#include "prune/inputs/doubts.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace prune {

Warnings doubts_of_pixels(const std::optional<Preprocess>& given, const Image& first,
                          const Model& model) {
  const bool has_order = first.order != Image::Order::as_needed;
  if (!given) {
    if (model->data_layer || !has_order) return {};
    return {
        "no preprocessing was given, so the model gets raw 0-255 pixels in Caffe's BGR order; see "
        "--preprocess"};
  }
  Warnings doubts;
  const bool in_colour = first.shape.c == 3 && model.input_shape().c == 3;
  if (!given->color && has_order && model.input_shape().c == 3 && model.format() == Format::onnx)
    doubts.emplace_back(
        "the preprocessing has no color, so the model gets BGR. Most ONNX models take RGB: add "
        "'color: rgb', or 'color: bgr' if this one does not");
  if (given->color == Color::bgr && !has_order && in_colour)
    doubts.emplace_back(
        "'color: bgr' reorders only an array of bytes. This one is taken to be in the model's "
        "order already; save it as uint8 if it is RGB");
  const auto largest = [](const std::vector<float>& values) {
    return values.empty() ? 0 : std::ranges::max(values);
  };
  const float mean = largest(given->mean);
  const float brightest = largest(first.pixels);
  if ((has_order || brightest > 16) && mean <= 1 && largest(given->std) <= 1 &&
      (mean > 0 || (!given->std.empty() && largest(given->std) < 1)))
    doubts.emplace_back(
        "the preprocessing's mean and std suit pixels from 0 to 1, and these run from 0 to 255: "
        "multiply both by 255");
  if (!has_order && brightest > 0 && brightest <= 4 && mean > 16)
    doubts.push_back(
        fmt::format("the preprocessing's mean suits pixels from 0 to 255, and the first image "
                    "reaches only {:.2g}",
                    brightest));
  return doubts;
}

Warnings doubts_of_labels(const std::vector<std::string>& folders, const Path& data, int classes) {
  if (folders.empty() || classes == 0) return {};
  const std::string cure = "A list of 'path label' lines gives each label itself";
  if (std::ssize(folders) != classes)
    return {
        fmt::format("{} has {} class folders and the model has {} classes. Labels count the "
                    "folders in order, so any "
                    "accuracy by them is probably wrong. {}",
                    data.string(), folders.size(), classes, cure)};
  std::vector<std::pair<std::string, int64_t>>
      numbered;  // What comes before a closing number, and that.
  for (const std::string& name : folders) {
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    auto& [stem, number] = numbered.emplace_back(name.substr(0, digits), -1);
    std::from_chars(name.data() + digits, name.data() + name.size(), number);
    if (number < 0 || stem != numbered[0].first) return {};
  }
  const auto label = std::ranges::is_sorted_until(numbered) - numbered.begin();
  if (label == std::ssize(folders)) return {};
  return {
      fmt::format("{}: class folders are taken in the order of their names and not of their "
                  "numbers, so '{}' has the label {}. {}",
                  data.string(), folders[label], label, cure)};
}

}  // namespace prune
