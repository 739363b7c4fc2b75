#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "proto/data/image.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// A file in memory, as libtiff reads one.
struct TiffSource {
  std::string_view bytes;
  toff_t place = 0;
  std::array<char, 200> error{};

  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    auto& self = *static_cast<TiffSource*>(handle);
    const size_t copied = self.bytes.copy(static_cast<char*>(target), count,
                                          std::min<toff_t>(self.place, self.bytes.size()));
    self.place += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t size(thandle_t handle) { return static_cast<TiffSource*>(handle)->bytes.size(); }
  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    toff_t& place = static_cast<TiffSource*>(handle)->place;
    return place = offset + (from == SEEK_CUR ? place : from == SEEK_END ? size(handle) : 0);
  }
  static int note(TIFF*, void* handle, const char*, const char* format, va_list arguments) {
    auto& error = static_cast<TiffSource*>(handle)->error;
    std::vsnprintf(error.data(), error.size(), format, arguments);
    return 1;
  }
};

}  // namespace

Image decode_tiff(std::string_view file, const Admit& admit) {
  TiffSource source{file};
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 30);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), TiffSource::note, &source);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), TiffSource::note, &source);
  const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(
      TIFFClientOpenExt(
          "", "r", &source, TiffSource::read,
          [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; }, TiffSource::seek,
          [](thandle_t) { return 0; }, TiffSource::size, nullptr, nullptr, options.get()),
      TIFFClose);
  if (!tiff) refuse("broken TIFF: {}", source.error.data());
  uint32_t width = 0;
  uint32_t height = 0;
  uint16_t colours = PHOTOMETRIC_RGB;
  uint16_t orientation = ORIENTATION_TOPLEFT;
  uint16_t extras = 0;
  uint16_t* extra_kinds = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height);
  TIFFGetField(tiff.get(), TIFFTAG_PHOTOMETRIC, &colours);
  TIFFGetField(tiff.get(), TIFFTAG_ORIENTATION, &orientation);
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &extra_kinds);
  check_image_size(3, height, width, admit);
  // Alpha is dropped. libtiff would multiply the colours by it, unless told that they already are.
  const uint16_t associated = EXTRASAMPLE_ASSOCALPHA;
  if (extras == 1) TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, 1, &associated);
  // libtiff can only mirror, so the rows are read as they are stored, and turned afterwards.
  std::vector<uint32_t> pixels(size_t{width} * height);
  if (TIFFReadRGBAImageOriented(tiff.get(), width, height, pixels.data(), orientation, 1) == 0)
    refuse("broken or unsupported TIFF: {}", source.error.data());
  const bool grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
  return upright(
      from_interleaved(reinterpret_cast<const unsigned char*>(pixels.data()),
                       {grey ? 1 : 3, static_cast<int>(height), static_cast<int>(width)}, 4),
      file);
}

}  // namespace prune
