#pragma once

#include <optional>

#include "proto/data/image.h"
#include "proto/files.h"
#include "runtime/images.h"

namespace prune {

enum class Color { rgb, bgr, gray };

/// Colour conversion, resizing, a centre crop, then (pixel - mean) / std.
struct Preprocess {
  /// With none: grey for a network of one channel, and Caffe's BGR for one of three.
  std::optional<Color> color{};
  int resize = 0;  ///< The shorter side.
  int stretch_height =
      0;  ///< With stretch_width: a size that ignores the aspect, as in Caffe's ImageData.
  int stretch_width = 0;
  int crop = 0;
  std::vector<float> mean{};  ///< One for each channel, one for all, or none.
  std::vector<float> std{};
  Path mean_file{};  ///< An image to subtract, in place of `mean`.
};

/// The network input that `preprocess` makes of an image of this shape.
Shape preprocessed_shape(const Preprocess& preprocess, const Shape& image);

/// A Preprocess, checked against one network's input.
class Preprocessor {
 public:
  Preprocessor(Preprocess preprocess, const Shape& input);
  const Shape& shape() const { return shape_; }
  /// Throws InputError, with no file name, if the image cannot be brought to the input's shape.
  void apply(Image image, std::span<float> values, const Variation& variation = {}) const;

 private:
  Preprocess steps_;
  Shape shape_;
  Image mean_;  ///< Empty without a mean file.
};

}  // namespace prune
