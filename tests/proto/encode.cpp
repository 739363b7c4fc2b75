#include "tests/proto/encode.h"

// clang-format off: jpeglib.h needs FILE.
#include <cstdio>
#include <jpeglib.h>
// clang-format on
#include <png.h>
#include <zlib.h>

#include <cstdlib>

namespace prune::testing {

std::string encode_png(const Shape& shape, const std::vector<unsigned char>& pixels) {
  constexpr png_uint_32 kFormats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                      PNG_FORMAT_RGBA};
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = shape.w;
  image.height = shape.h;
  image.format = kFormats[shape.c - 1];
  size_t size = 2 * pixels.size() + 1024;
  std::string bytes(size, '\0');
  png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr);
  return bytes.substr(0, size);
}

std::string encode_jpeg(const std::vector<unsigned char>& colour) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &buffer, &size);
  info.image_width = info.image_height = 16;
  info.input_components = static_cast<int>(colour.size());
  info.in_color_space = colour.size() == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  jpeg_start_compress(&info, TRUE);
  std::vector<unsigned char> line;
  for (int x = 0; x < 16; ++x) line.insert(line.end(), colour.begin(), colour.end());
  for (unsigned char* row = line.data(); info.next_scanline < 16;)
    jpeg_write_scanlines(&info, &row, 1);
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string bytes(buffer, buffer + size);
  std::free(buffer);
  return bytes;
}

std::string gzipped(const std::string& bytes) {
  constexpr int kWindowWithGzipHeader = 15 + 16;
  std::vector<unsigned char> in(bytes.begin(), bytes.end());
  std::vector<unsigned char> out(2 * bytes.size() + 64);
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWindowWithGzipHeader, 8,
               Z_DEFAULT_STRATEGY);
  stream.next_in = in.data();
  stream.avail_in = in.size();
  stream.next_out = out.data();
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return {out.data(), stream.next_out};
}

}  // namespace prune::testing
