#pragma once
// Other views of the user's images.

#include "runtime/graph/resampling.h"
#include "runtime/images.h"
#include "runtime/random.h"

namespace prune {

/// An image, and its variants.
constexpr int kMostVariants = 8;
/// One more, to which nothing is ever fitted.
constexpr int kJudgedVariant = kMostVariants;

/// What suits a task: a crop, for one answer to each image; or a mosaic, for an answer at each
/// place.
enum class Augmentation { none, crops, mosaics };

/// Fills `values` with four pieces of one image, each from its own place in the picture's `frame`,
/// at its own scale and contrast, and perhaps mirrored.
void fill_with_mosaic(std::span<const float> image, const Shape& shape, const Box& frame,
                      Random& random, std::span<float> values);

/// Fills `values` with a random window of the image, up to 1.35 times larger or smaller.
void fill_with_zoom(std::span<const float> image, const Shape& shape, Random& random,
                    std::span<float> values);

/// Variant v of image i has the index v · images.size() + i. Variant 0 is the image itself, and the
/// seed makes any other. It refers to `images`.
class AugmentedImages final : public ImageSource {
 public:
  AugmentedImages(const ImageSource& images, uint64_t seed,
                  Augmentation augmentation = Augmentation::crops)
      : images_(images), seed_(seed), augmentation_(augmentation) {}

  int size() const override { return (kJudgedVariant + 1) * images_.size(); }
  Shape shape() const override { return images_.shape(); }
  int label(int index) const override { return images_.label(index % images_.size()); }
  void load_varied(int index, const Variation& variation, std::span<float> values) const override;
  std::unique_ptr<ImageSource> letterboxed_at(const Shape& shape) const override;
  bool makes_mosaics() const { return augmentation_ == Augmentation::mosaics; }

 private:
  const ImageSource& images_;
  uint64_t seed_;
  Augmentation augmentation_;
  std::shared_ptr<const ImageSource> owned_;  ///< `images_`, if no one else has them.
};

/// The images as a network that takes `shape` gets them: as `in_place_of` gives them, or, with
/// `afresh`, letterboxed into that shape if they are letterboxed at all. It refers to `images`.
class ResizedImages final : public ImageSource {
 public:
  ResizedImages(const ImageSource& images, const Shape& shape, double zoom, bool afresh = false);

  int size() const override { return images_.size(); }
  Shape shape() const override { return shape_; }
  int label(int index) const override { return images_.label(index); }
  void load_varied(int index, const Variation& variation, std::span<float> values) const override;
  Box frame(int index) const override { return images_.frame(index); }

 private:
  std::unique_ptr<ImageSource> letterboxed_;
  const ImageSource& images_;
  Shape shape_;
  AxisMap rows_;
  AxisMap columns_;
};

}  // namespace prune
