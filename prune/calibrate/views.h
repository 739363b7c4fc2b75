#pragma once
// Other views of the user's images.

#include "runtime/graph/resampling.h"
#include "runtime/images.h"
#include "runtime/random.h"

namespace prune {

/// An image, and its variants.
constexpr int kMostVariants = 8;

/// Variant v of image i has the index v · images.size() + i. Variant 0 is the image itself, and any
/// other is cropped elsewhere, zoomed and mirrored by the seed. It refers to `images`.
class AugmentedImages final : public ImageSource {
 public:
  AugmentedImages(const ImageSource& images, uint64_t seed) : images_(images), seed_(seed) {}

  int size() const override { return kMostVariants * images_.size(); }
  Shape shape() const override { return images_.shape(); }
  int label(int index) const override { return images_.label(index % images_.size()); }
  void load_varied(int index, const Variation& variation, std::span<float> values) const override;

 private:
  const ImageSource& images_;
  uint64_t seed_;
};

/// The images as `in_place_of` gives them to a network that takes `shape`. It refers to `images`.
class ResizedImages final : public ImageSource {
 public:
  ResizedImages(const ImageSource& images, const Shape& shape, double zoom);

  int size() const override { return images_.size(); }
  Shape shape() const override { return shape_; }
  int label(int index) const override { return images_.label(index); }
  void load_varied(int index, const Variation& variation, std::span<float> values) const override;

 private:
  const ImageSource& images_;
  Shape shape_;
  AxisMap rows_;
  AxisMap columns_;
};

}  // namespace prune
