// Cameras store the sensor's rows, and say in an EXIF tag how to turn them.

#include "proto/data/bytes.h"
#include "proto/data/image.h"

namespace prune {
namespace {

/// From 1, which is upright, to 8. Broken tags count as upright, as in every viewer.
uint32_t orientation_in(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 0x112;
  const auto number = [&](size_t at, int width) {
    return number_at(tiff, at, width, tiff.starts_with("MM")).value_or(0);
  };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    if (number(directory + 2 + 12 * entry, 2) == kOrientationTag)
      return number(directory + 10 + 12 * entry, 2);
  }
  return 1;
}

}  // namespace

Image upright(Image image, std::string_view exif) {
  const uint32_t orientation = orientation_in(exif);
  if (orientation < 2 || orientation > 8) return image;
  const Shape from = image.shape;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image result{transposed ? Shape{from.c, from.w, from.h} : from, std::vector<float>(from.size()),
               image.order};
  const float* source = image.pixels.data();
  for (int64_t c = 0; c < from.c; ++c) {
    for (int64_t row = 0; row < from.h; ++row) {
      const int64_t y = from_bottom ? from.h - 1 - row : row;
      for (int64_t column = 0; column < from.w; ++column) {
        const int64_t x = from_right ? from.w - 1 - column : column;
        result.pixels[c * from.area() + (transposed ? x * from.h + y : y * from.w + x)] = *source++;
      }
    }
  }
  return result;
}

}  // namespace prune
