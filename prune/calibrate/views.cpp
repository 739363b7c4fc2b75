#include "prune/calibrate/views.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "prune/surgery/resize.h"

namespace prune {
namespace {

/// A window of `span` times the extent, at a random place. Beyond the edges lies a reflection.
AxisMap zoom_map(int extent, float span, Random& random) {
  const auto last = static_cast<float>(extent - 1);
  const float start = random.uniform() * (1 - span) * last;
  AxisMap map(extent);
  for (int i = 0; i < extent; ++i) {
    const float at = last - std::abs(last - std::abs(start + span * static_cast<float>(i)));
    const int below = static_cast<int>(at);
    const float share = at - static_cast<float>(below);
    map[i] = {{below, 1 - share}, {std::min(below + 1, extent - 1), share}};
  }
  return map;
}

/// So many outputs, `step` apart, from a random place between two pixels. Beyond those lies a
/// reflection.
AxisMap piece_map(int outputs, float step, float first, float last, Random& random) {
  const float length = std::max(last - first, 1e-3F);
  const float start =
      random.uniform() * (length - std::abs(step) * static_cast<float>(outputs - 1));
  AxisMap map(outputs);
  for (int i = 0; i < outputs; ++i) {
    const float along = start + std::abs(step) * static_cast<float>(step > 0 ? i : outputs - 1 - i);
    const float at =
        std::min(first + length - std::abs(std::fmod(std::abs(along), 2 * length) - length), last);
    const int below = static_cast<int>(at);
    const float share = at - static_cast<float>(below);
    map[i] = {{below, 1 - share}, {std::min(below + 1, static_cast<int>(last)), share}};
  }
  return map;
}

/// The first and last pixel of an axis that lie between two fractions.
std::pair<float, float> pixels_within(float from, float to, int extent) {
  const auto size = static_cast<float>(extent);
  const float first = std::clamp(std::round(from * size), 0.0F, size - 1);
  return {first, std::clamp(std::round(to * size) - 1, first, size - 1)};
}

}  // namespace

void fill_with_mosaic(std::span<const float> image, const Shape& shape, const Box& frame,
                      Random& random, std::span<float> values) {
  constexpr float kMostEnlargement = 1.4F;
  constexpr float kMostReduction = 2.2F;
  constexpr float kMostContrast = 0.25F;
  const auto cut = [&](int extent) {
    return static_cast<int>(static_cast<float>(extent) * (0.3F + 0.4F * random.uniform()));
  };
  const std::array ys{0, cut(shape.h), shape.h};
  const std::array xs{0, cut(shape.w), shape.w};
  const auto [top, bottom] = pixels_within(frame.top, frame.bottom, shape.h);
  const auto [left, right] = pixels_within(frame.left, frame.right, shape.w);
  for (int tile = 0; tile < 4; ++tile) {
    const Shape size{shape.c, ys[tile / 2 + 1] - ys[tile / 2], xs[tile % 2 + 1] - xs[tile % 2]};
    if (size.area() == 0) continue;
    const float step =
        std::pow(kMostEnlargement * kMostReduction, random.uniform()) / kMostEnlargement;
    const AxisMap rows = piece_map(size.h, step, top, bottom, random);
    const float across = random.sign() * step;
    std::vector<float> piece(size.size());
    resample(image, shape, rows, piece_map(size.w, across, left, right, random), piece);
    const float contrast = 1 + kMostContrast * (2 * random.uniform() - 1);
    for (int64_t c = 0; c < size.c; ++c) {
      const std::span<const float> plane = std::span(piece).subspan(c * size.area(), size.area());
      const float mean = std::reduce(plane.begin(), plane.end()) / static_cast<float>(size.area());
      for (int y = 0; y < size.h; ++y) {
        float* target = &values[(c * shape.h + ys[tile / 2] + y) * shape.w + xs[tile % 2]];
        for (int x = 0; x < size.w; ++x)
          target[x] = mean + contrast * (plane[int64_t{y} * size.w + x] - mean);
      }
    }
  }
}

void fill_with_zoom(std::span<const float> image, const Shape& shape, Random& random,
                    std::span<float> values) {
  constexpr float kMostZoom = 1.35F;
  const float span = std::pow(kMostZoom, 2 * random.uniform() - 1);
  const AxisMap rows = zoom_map(shape.h, span, random);
  resample(image, shape, rows, zoom_map(shape.w, span, random), values);
}

std::unique_ptr<ImageSource> AugmentedImages::letterboxed_at(const Shape& shape) const {
  const std::shared_ptr<const ImageSource> other = images_.letterboxed_at(shape);
  if (!other) return nullptr;
  auto variants = std::make_unique<AugmentedImages>(*other, seed_, augmentation_);
  variants->owned_ = other;
  return variants;
}

void AugmentedImages::load_varied(int index, const Variation& variation,
                                  std::span<float> values) const {
  const int variant = index / images_.size();
  if (variant == 0) return images_.load_varied(index, variation, values);
  Random random = Random(seed_).fork("variants").fork(index);
  const Variation varied{std::array{random.uniform(), random.uniform()}, variant % 2 == 1};
  // Those that plans are judged on are not zoomed, which would blur them and flatter a small input.
  if (variant == 1 || variant == kJudgedVariant)
    return images_.load_varied(index % images_.size(), varied, values);
  std::vector<float> image(values.size());
  images_.load_varied(index % images_.size(), makes_mosaics() ? Variation() : varied, image);
  if (makes_mosaics())
    return fill_with_mosaic(image, shape(), images_.frame(index % images_.size()), random, values);
  fill_with_zoom(image, shape(), random, values);
}

ResizedImages::ResizedImages(const ImageSource& images, const Shape& shape, double zoom,
                             bool afresh)
    : letterboxed_(afresh && shape != images.shape() ? images.letterboxed_at(shape) : nullptr),
      images_(letterboxed_ ? *letterboxed_ : images),
      shape_(shape) {
  if (shape == images_.shape()) return;
  const Shape outer = zoomed(shape, zoom);
  Resize op;
  op.size = {outer.h, outer.w};
  const auto middle = [](const AxisMap& map, int extent) {
    const auto first = map.begin() + (std::ssize(map) - extent) / 2;
    return AxisMap(first, first + extent);
  };
  rows_ = middle(resizing_map(op, kRows, images.shape().h, outer.h), shape.h);
  columns_ = middle(resizing_map(op, kColumns, images.shape().w, outer.w), shape.w);
}

void ResizedImages::load_varied(int index, const Variation& variation,
                                std::span<float> values) const {
  if (shape_ == images_.shape()) return images_.load_varied(index, variation, values);
  std::vector<float> image(images_.shape().size());
  images_.load_varied(index, variation, image);
  resample(image, images_.shape(), rows_, columns_, values);
}

}  // namespace prune
