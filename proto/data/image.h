#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "proto/preprocess.h"
#include "runtime/graph/tensor.h"

namespace prune {

/// Planar pixels: 0 to 255 from an image file, anything from an array.
struct Image {
  enum class Order {
    rgb,
    bgr,
    as_needed,  ///< An array's channels, taken to be in the order that the network reads.
  };
  Shape shape;
  std::vector<float> pixels;
  Order order = Order::rgb;
};

/// Told an image's shape before memory is taken for it. It may wait, or throw.
using Admit = std::function<void(const Shape&)>;

/// Decodes JPEG, PNG, BMP, WebP or TIFF, told apart by content, into upright grey or RGB. The
/// errors name no file.
Image decode_image(std::string_view bytes, const Admit& admit = {});
/// The numbers that a PNG stores, which for a palette are its indices.
Image decode_label_png(std::string_view file, const Admit& admit = {});
Image decode_bmp(std::string_view file, const Admit& admit);
Image decode_webp(std::string_view file, const Admit& admit);
Image decode_tiff(std::string_view file, const Admit& admit);

/// Whether a file that begins so is an image, be it of a kind that cannot be decoded.
bool looks_like_image(std::string_view head);

/// From pixels that lie `stride` bytes apart, each with its channels together.
Image from_interleaved(const unsigned char* bytes, const Shape& shape, int stride);

/// Turned as the orientation in this EXIF block, from its TIFF header on, says.
Image upright(Image image, std::string_view exif);

/// Refuses empty and absurdly large images before memory is taken for them.
void check_image_size(int64_t channels, int64_t height, int64_t width, const Admit& admit = {});

/// With `antialias` it averages when it shrinks, as Pillow does; without, it
/// takes the two nearest pixels, as OpenCV and so Caffe do.
Image resize(const Image& image, int height, int width, bool antialias,
             Interpolation interpolation = Interpolation::bilinear);

}  // namespace prune
