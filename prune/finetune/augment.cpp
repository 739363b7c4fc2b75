#include "prune/finetune/augment.h"

#include <cstdlib>

#include "prune/calibrate/views.h"

namespace prune {
namespace {

constexpr double kMixedShare = 0.5;

/// Adds `weight` times the image to `sum`, moved by up to an eighth of its size and perhaps
/// mirrored. What comes in at the edges is a reflection.
void add_jittered(std::span<const float> image, const Shape& shape, float weight, Random& random,
                  std::span<float> sum) {
  const auto sources = [&](int extent, bool mirror) {
    const int shift = random.below(2 * (extent / 8) + 1) - extent / 8;
    std::vector<int> places(extent);
    for (int i = 0; i < extent; ++i)
      places[mirror ? extent - 1 - i : i] = extent - 1 - std::abs(extent - 1 - std::abs(i + shift));
    return places;
  };
  const std::vector<int> rows = sources(shape.h, false);
  const std::vector<int> columns = sources(shape.w, random.below(2) == 1);
  float* target = sum.data();
  for (int64_t c = 0; c < shape.c; ++c) {
    for (const int y : rows) {
      for (const int x : columns) *target++ += weight * image[(c * shape.h + y) * shape.w + x];
    }
  }
}

}  // namespace

Blend load_blend(const ImageSource& images, int index, std::span<const int> others, bool zooms,
                 Random& random, std::span<float> values) {
  const float share = random.uniform() < kMixedShare ? random.uniform() / 2 : 0;
  Blend blend{{index, 1 - share}, {others[random.below(static_cast<int>(others.size()))], share}};
  if (share == 0) blend.pop_back();
  std::vector<float> image(values.size());
  for (const auto& [part, weight] : blend) {
    if (zooms) {
      std::vector<float> cropped(values.size());
      images.load_varied(part, {std::array{random.uniform(), random.uniform()}}, cropped);
      fill_with_zoom(cropped, images.shape(), random, image);
    } else {
      images.load(part, image);
    }
    add_jittered(image, images.shape(), weight, random, values);
  }
  return blend;
}

Blend load_for_places(const ImageSource& images, int index, Random& random,
                      std::span<float> values) {
  std::vector<float> image(values.size());
  images.load(index, image);
  if (random.uniform() < kMixedShare) {
    fill_with_mosaic(image, images.shape(), images.frame(index), random, values);
  } else {
    add_jittered(image, images.shape(), 1, random, values);
  }
  return {{index, 1}};
}

}  // namespace prune
