#include "prune/calibrate/views.h"

#include <cmath>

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

}  // namespace

void AugmentedImages::load_varied(int index, const Variation& variation,
                                  std::span<float> values) const {
  constexpr float kMostZoom = 1.35F;
  const int variant = index / images_.size();
  if (variant == 0) return images_.load_varied(index, variation, values);
  Random random = Random(seed_).fork("variants").fork(index);
  const Variation varied{std::array{random.uniform(), random.uniform()}, variant % 2 == 1};
  // The first is not zoomed, which would blur it a little.
  if (variant == 1) return images_.load_varied(index % images_.size(), varied, values);
  std::vector<float> image(values.size());
  images_.load_varied(index % images_.size(), varied, image);
  const float span = std::pow(kMostZoom, 2 * random.uniform() - 1);
  const AxisMap rows = zoom_map(shape().h, span, random);
  resample(image, shape(), rows, zoom_map(shape().w, span, random), values);
}

ResizedImages::ResizedImages(const ImageSource& images, const Shape& shape, double zoom)
    : images_(images), shape_(shape) {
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
