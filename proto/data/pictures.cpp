#include "proto/data/pictures.h"

// jpeglib.h needs this one first.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
// clang-format on

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace prune {

Tensor thumbnail(const Image& image, int longest) {
  const double ratio = std::min(1.0, 1.0 * longest / std::max(image.shape.h, image.shape.w));
  const auto scaled = [&](int side) { return std::max(static_cast<int>(side * ratio), 1); };
  Image small = resize(image, scaled(image.shape.h), scaled(image.shape.w), true);
  if (image.order == Image::Order::as_needed) {
    const auto [low, high] = std::ranges::minmax(small.pixels);
    for (float& value : small.pixels) value = 255 * (value - low) / std::max(high - low, 1e-20F);
  }
  const auto [c, h, w] = small.shape;
  const std::vector<int> channels = c < 3                              ? std::vector{0, 0, 0}
                                    : image.order == Image::Order::bgr ? std::vector{2, 1, 0}
                                                                       : std::vector{0, 1, 2};
  return Tensor({c, h, w}, std::move(small.pixels)).gather(0, channels);
}

std::string encode_jpeg(const Tensor& picture) {
  constexpr int kQuality = 80;
  jpeg_compress_struct coder{};
  jpeg_error_mgr errors{};
  coder.err = jpeg_std_error(&errors);
  jpeg_create_compress(&coder);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&coder, &bytes, &size);
  coder.image_height = static_cast<JDIMENSION>(picture.dims()[1]);
  coder.image_width = static_cast<JDIMENSION>(picture.dims()[2]);
  coder.input_components = 3;
  coder.in_color_space = JCS_RGB;
  jpeg_set_defaults(&coder);
  jpeg_set_quality(&coder, kQuality, TRUE);
  jpeg_start_compress(&coder, TRUE);
  std::vector<unsigned char> line(size_t{3} * coder.image_width);
  for (size_t y = 0; y < coder.image_height; ++y) {
    for (size_t i = 0; i < line.size(); ++i) {
      const float value =
          picture.data()[(i % 3 * coder.image_height + y) * coder.image_width + i / 3];
      line[i] = static_cast<unsigned char>(std::clamp(value + 0.5F, 0.0F, 255.0F));
    }
    JSAMPROW row = line.data();
    jpeg_write_scanlines(&coder, &row, 1);
  }
  jpeg_finish_compress(&coder);
  jpeg_destroy_compress(&coder);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owned(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace prune
