#pragma once

#include <optional>

#include "proto/data/image.h"
#include "proto/files.h"
#include "proto/preprocess.h"
#include "runtime/images.h"

namespace prune {

/// The network input that `preprocess` makes of an image of this shape.
Shape preprocessed_shape(const Preprocess& preprocess, const Shape& image);

/// A Preprocess, checked against one network's input.
class Preprocessor {
 public:
  Preprocessor(Preprocess preprocess, const Shape& input);
  const Shape& shape() const { return shape_; }
  /// Throws InputError, with no file name, if the image cannot be brought to the input's shape.
  void apply(Image image, std::span<float> values, const Variation& variation = {}) const;
  /// Where a picture of this shape comes to lie in the input.
  Box frame(const Shape& picture) const;
  /// The same steps for another input. None unless they letterbox.
  std::optional<Preprocessor> letterboxed_at(const Shape& input) const;

 private:
  Preprocess steps_;
  Shape shape_;
  Image mean_;  ///< Empty without a mean file.
};

}  // namespace prune
