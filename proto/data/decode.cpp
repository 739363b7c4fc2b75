// clang-format off: jpeglib.h needs FILE.
#include <cstdio>
#include <jpeglib.h>
// clang-format on
#include <jerror.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>

#include "proto/data/image.h"
#include "runtime/error.h"

// Both libraries report errors by longjmp, which skips destructors: whatever owns memory lives
// in the decoder object, outside the function that calls setjmp.

namespace prune {
namespace {

constexpr int64_t kMaxImageValues = int64_t{3} << 26;

bool has_at(std::string_view bytes, size_t place, std::string_view text) {
  return bytes.size() >= place && bytes.substr(place).starts_with(text);
}

bool is_webp(std::string_view bytes) {
  return bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP");
}

bool is_tiff(std::string_view bytes) {
  return has_at(bytes, 0, {"II*\0", 4}) || has_at(bytes, 0, {"MM\0*", 4}) ||
         has_at(bytes, 0, {"II+\0", 4}) || has_at(bytes, 0, {"MM\0+", 4});
}

class JpegDecoder {
 public:
  JpegDecoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = [](j_common_ptr info, int /*level*/) {
      if (info->err->msg_code == JWRN_JPEG_EOF)
        fail(info);  // By default the rest is filled with grey.
    };
    jpeg_create_decompress(&info_);
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  Image decode(std::string_view file, const Admit& admit) {
    if (!read(file, admit)) refuse("broken JPEG: {}", static_cast<const char*>(message_));
    const int stride = info_.output_components;
    // Adobe stores CMYK inverted, so that each colour is its channel times the black one.
    for (size_t i = 0; stride == 4 && i < bytes_.size(); ++i) {
      if (i % 4 != 3) bytes_[i] = (bytes_[i] * bytes_[i | 3] + 127) / 255;
    }
    const Shape shape{std::min(stride, 3), static_cast<int>(info_.output_height),
                      static_cast<int>(info_.output_width)};
    return upright(from_interleaved(bytes_.data(), shape, stride), exif());
  }

 private:
  std::string_view exif() const {
    for (jpeg_saved_marker_ptr marker = info_.marker_list; marker != nullptr;
         marker = marker->next) {
      const std::string_view block(reinterpret_cast<const char*>(marker->data),
                                   marker->data_length);
      if (block.starts_with("Exif") && block.size() > 6) return block.substr(6);
    }
    return {};
  }

  [[noreturn]] static void fail(j_common_ptr info) {
    auto* self = static_cast<JpegDecoder*>(info->client_data);
    info->err->format_message(info, self->message_);
    std::longjmp(self->escape_, 1);
  }

  bool read(std::string_view file, const Admit& admit) {
    if (setjmp(escape_) != 0) return false;
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info_, TRUE);
    check_image_size(3, info_.image_height, info_.image_width, admit);
    jpeg_start_decompress(&info_);
    const size_t line = size_t{info_.output_width} * info_.output_components;
    bytes_.resize(line * info_.output_height);
    while (info_.output_scanline < info_.output_height) {
      unsigned char* row = &bytes_[line * info_.output_scanline];
      jpeg_read_scanlines(&info_, &row, 1);
    }
    return true;
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  char message_[JMSG_LENGTH_MAX]{};
  std::vector<unsigned char> bytes_;
};

/// Uses libpng's full interface, since its simple one applies gamma, which no training code does.
class PngDecoder {
 public:
  /// With `raw`, it gives the numbers that are stored: a palette's indices, and bits that are
  /// unscaled.
  explicit PngDecoder(bool raw = false)
      : raw_(raw),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image decode(std::string_view file, const Admit& admit) {
    unread_ = file;
    if (!read(admit)) refuse("broken PNG: {}", message_);
    png_bytep exif = nullptr;
    png_uint_32 size = 0;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return upright(pixels(), {reinterpret_cast<const char*>(exif), size});
  }

 private:
  Image pixels() const {
    if (std::ssize(bytes_) == shape_.size())
      return from_interleaved(bytes_.data(), shape_, shape_.c);
    // Of 16 bits, the high byte first.
    Image image{shape_, std::vector<float>(shape_.size())};
    for (int64_t i = 0; i < shape_.size(); ++i)
      image.pixels[i % shape_.c * shape_.area() + i / shape_.c] =
          static_cast<float>(bytes_[2 * i] << 8 | bytes_[2 * i + 1]);
    return image;
  }

  [[noreturn]] static void fail(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void supply(png_structp png, png_bytep target, size_t count) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "the file is cut short");
    std::memcpy(target, unread.data(), count);
    unread.remove_prefix(count);
  }

  bool read(const Admit& admit) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_set_read_fn(png_, this, supply);
    png_read_info(png_, info_);
    check_image_size(3, png_get_image_height(png_, info_), png_get_image_width(png_, info_), admit);

    raw_ ? png_set_packing(png_) : png_set_expand(png_);
    if (!raw_) png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    shape_ = {png_get_channels(png_, info_), static_cast<int>(png_get_image_height(png_, info_)),
              static_cast<int>(png_get_image_width(png_, info_))};
    const size_t line = png_get_rowbytes(png_, info_);
    bytes_.resize(line * shape_.h);
    for (int64_t y = 0; y < shape_.h; ++y) rows_.push_back(&bytes_[y * line]);
    png_read_image(png_, rows_.data());
    return true;
  }

  bool raw_;
  png_structp png_;
  png_infop info_;
  std::string_view unread_;
  std::string message_;
  Shape shape_;
  std::vector<unsigned char> bytes_;
  std::vector<png_bytep> rows_;
};

}  // namespace

void check_image_size(int64_t channels, int64_t height, int64_t width, const Admit& admit) {
  if (std::min({channels, height, width}) < 1 ||
      element_count({channels, height, width}) > kMaxImageValues) {
    refuse("an image of {}x{}x{} is empty or over the limit of {} values", channels, height, width,
           kMaxImageValues);
  }
  if (admit) admit({static_cast<int>(channels), static_cast<int>(height), static_cast<int>(width)});
}

Image from_interleaved(const unsigned char* bytes, const Shape& shape, int stride) {
  Image image{shape, std::vector<float>(shape.size())};
  const int64_t area = shape.area();
  for (int c = 0; c < shape.c; ++c) {
    for (int64_t i = 0; i < area; ++i) image.pixels[c * area + i] = bytes[i * stride + c];
  }
  return image;
}

Image decode_image(std::string_view bytes, const Admit& admit) {
  if (bytes.starts_with("\xff\xd8")) return JpegDecoder().decode(bytes, admit);
  if (bytes.starts_with("\x89PNG")) return PngDecoder().decode(bytes, admit);
  if (bytes.starts_with("BM")) return decode_bmp(bytes, admit);
  if (is_webp(bytes)) return decode_webp(bytes, admit);
  if (is_tiff(bytes)) return decode_tiff(bytes, admit);
  refuse("it is {}", bytes.empty() ? "empty" : "not JPEG, PNG, BMP, WebP or TIFF");
}

Image decode_label_png(std::string_view file, const Admit& admit) {
  if (!file.starts_with("\x89PNG")) refuse("it is not a PNG file");
  return PngDecoder(true).decode(file, admit);
}

bool looks_like_image(std::string_view head) {
  constexpr std::array kSignatures{"\xff\xd8\xff", "\x89PNG", "GIF87a", "GIF89a", "P5\n", "P6\n"};
  constexpr std::array kBrands{"ftypheic", "ftypheix", "ftypmif1", "ftypavif"};
  return std::ranges::any_of(kSignatures,
                             [&](const char* signature) { return head.starts_with(signature); }) ||
         std::ranges::any_of(kBrands, [&](const char* brand) { return has_at(head, 4, brand); }) ||
         (head.starts_with("BM") && has_at(head, 6, {"\0\0\0\0", 4})) || is_webp(head) ||
         is_tiff(head);
}

}  // namespace prune
