#include <algorithm>
#include <cmath>

#include "proto/data/image.h"

namespace prune {
namespace {

/// The input pixels that make one output pixel.
struct Taps {
  int first;
  std::vector<float> weights;
};

struct Filter {
  Interpolation interpolation;
  bool antialias;

  double radius() const { return interpolation == Interpolation::bicubic ? 2 : 1; }

  /// A triangle, or Keys' cubic with a = -1/2.
  double weight_at(double x) const {
    if (x >= radius()) return 0;
    if (interpolation == Interpolation::bilinear) return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : 2 - ((x - 5) * x + 8) * x / 2;
  }
};

std::vector<Taps> taps_of(const Filter& kind, int from, int to) {
  const double step = static_cast<double>(from) / to;
  const double stretch = kind.antialias ? std::max(step, 1.0) : 1;
  const double reach = kind.radius() * stretch;
  std::vector<Taps> filter;
  for (int i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step;
    Taps taps{std::max(0, static_cast<int>(std::floor(centre - reach + 0.5))), {}};
    const int end = std::min(from, static_cast<int>(std::floor(centre + reach + 0.5)));
    float total = 0;
    for (int j = taps.first; j < end; ++j) {
      total += taps.weights.emplace_back(kind.weight_at(std::abs(j + 0.5 - centre) / stretch));
    }
    for (float& weight : taps.weights) weight /= total;
    filter.push_back(std::move(taps));
  }
  return filter;
}

/// The nearest whole number, halves up, to a value from 0 to 255. Unlike std::round, it vectorises.
float nearest_byte(float value) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): the value is never negative.
  return static_cast<float>(static_cast<int>(value + 0.5F));
}

/// A database's records may hold any floats, though their colours have an order.
bool holds_bytes(const Image& image) {
  const auto is_byte = [](float x) { return x >= 0 && x <= 255 && x == nearest_byte(x); };
  return image.order != Image::Order::as_needed &&
         std::all_of(image.pixels.begin(), image.pixels.end(), is_byte);
}

void round_to_bytes(Image& image) {
  for (float& value : image.pixels) value = nearest_byte(std::clamp(value, 0.0F, 255.0F));
}

Image resize_rows(const Image& image, int width, const Filter& kind) {
  const Shape& from = image.shape;
  const std::vector<Taps> filter = taps_of(kind, from.w, width);
  Image result{
      {from.c, from.h, width}, std::vector<float>(int64_t{from.c} * from.h * width), image.order};
  for (int64_t row = 0; row < int64_t{from.c} * from.h; ++row) {
    for (int x = 0; x < width; ++x) {
      const float* source = &image.pixels[row * from.w + filter[x].first];
      float sum = 0;
      for (const float weight : filter[x].weights) sum += weight * *source++;
      result.pixels[row * width + x] = sum;
    }
  }
  return result;
}

Image resize_columns(const Image& image, int height, const Filter& kind) {
  const Shape& from = image.shape;
  const std::vector<Taps> filter = taps_of(kind, from.h, height);
  Image result{
      {from.c, height, from.w}, std::vector<float>(int64_t{from.c} * height * from.w), image.order};
  for (int64_t c = 0; c < from.c; ++c) {
    for (int y = 0; y < height; ++y) {
      float* target = &result.pixels[(c * height + y) * from.w];
      const float* source = &image.pixels[(c * from.h + filter[y].first) * from.w];
      for (const float weight : filter[y].weights) {
        for (int x = 0; x < from.w; ++x) target[x] += weight * source[x];
        source += from.w;
      }
    }
  }
  return result;
}

}  // namespace

Image resize(const Image& image, int height, int width, bool antialias,
             Interpolation interpolation) {
  check_image_size(image.shape.c, std::max(height, image.shape.h), width);
  // Image libraries keep bytes between steps, and networks were trained on what they give.
  const bool bytes = holds_bytes(image);
  Image result = resize_rows(image, width, {interpolation, antialias});
  if (bytes && antialias) round_to_bytes(result);
  result = resize_columns(result, height, {interpolation, antialias});
  if (bytes) round_to_bytes(result);
  return result;
}

}  // namespace prune
