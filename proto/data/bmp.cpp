// Windows bitmaps, uncompressed: with a palette, or of 16, 24 or 32 bits.

#include <algorithm>
#include <array>
#include <bit>

#include "proto/data/bytes.h"
#include "proto/data/image.h"
#include "runtime/error.h"

namespace prune {

Image decode_bmp(std::string_view file, const Admit& admit) {
  constexpr uint32_t kPlain = 0;
  constexpr uint32_t kMasked = 3;
  const auto number = [&](size_t at, int width) {
    const std::optional<uint32_t> value = number_at(file, at, width, false);
    if (!value) refuse("broken BMP: the file is cut short");
    return *value;
  };
  const size_t header = number(14, 4);
  const int64_t width = static_cast<int32_t>(number(18, 4));
  const int64_t height = static_cast<int32_t>(number(22, 4));
  const int bits = static_cast<int>(number(28, 2));
  const uint32_t storage = number(30, 4);
  if (header < 40 || (storage != kPlain && storage != kMasked) ||
      (bits != 24 && (!std::has_single_bit(unsigned(bits)) || bits > 32)))
    refuse("it is a compressed or OS/2 BMP; save it as PNG");
  check_image_size(3, std::abs(height), width, admit);
  const size_t line = (width * bits + 31) / 32 * 4;
  const size_t first = number(10, 4);
  number(first + line * (std::abs(height) - 1) + (width * bits - 1) / 8, 1);

  std::array<uint32_t, 3> masks{0xff0000, 0xff00, 0xff};
  if (bits == 16) masks = {0x7c00, 0x3e0, 0x1f};
  if (storage == kMasked) masks = {number(54, 4), number(58, 4), number(62, 4)};
  if (std::count(masks.begin(), masks.end(), 0) > 0) refuse("broken BMP: a colour has no bits");
  const Shape shape{3, static_cast<int>(std::abs(height)), static_cast<int>(width)};
  Image image{shape, std::vector<float>(shape.size())};
  for (int64_t y = 0; y < shape.h; ++y) {
    const size_t row = first + line * (height < 0 ? y : height - 1 - y);
    for (int64_t x = 0; x < width; ++x) {
      uint32_t pixel = number(row + x * bits / 8, std::max(bits / 8, 1));
      if (bits <= 8)
        pixel = number(
            14 + header + size_t{4} * (pixel >> (8 - bits - x * bits % 8) & ((1U << bits) - 1)), 3);
      for (int c = 0; c < 3; ++c) {
        const uint64_t level = uint64_t{pixel & masks[c]} * 255 / masks[c];
        image.pixels[c * shape.area() + y * width + x] = static_cast<float>(level);
      }
    }
  }
  return image;
}

}  // namespace prune
