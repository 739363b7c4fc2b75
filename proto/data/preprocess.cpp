#include "proto/data/preprocess.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "proto/caffe/records.h"
#include "proto/data/arrays.h"
#include "proto/text.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// In pixels.
struct Placing {
  Shape size;
  int top;
  int left;
};

/// What is fitted into the box.
Shape first_shape_in(const Letterbox& box, const Shape& picture) {
  if (!box.like_ultralytics) return picture;
  const int64_t wanted = std::max(box.height, box.width);
  const int longer = std::max(picture.h, picture.w);
  const auto scaled = [&](int side) {
    return static_cast<int>((side * wanted + longer - 1) / longer);
  };
  return {picture.c, scaled(picture.h), scaled(picture.w)};
}

/// YOLOX, which fills a corner, rounds down, and YOLOv5, which centres, to the nearest.
Placing letterboxed(const Letterbox& box, const Shape& stored) {
  const Shape picture = first_shape_in(box, stored);
  const bool centred = box.align == Letterbox::Align::centre;
  const double ratio = std::min(1.0 * box.height / picture.h, 1.0 * box.width / picture.w);
  const auto scaled = [&](int side, int most) {
    return std::clamp(static_cast<int>(side * ratio + (centred ? 0.5 : 0)), 1, most);
  };
  const Shape size{picture.c, scaled(picture.h, box.height), scaled(picture.w, box.width)};
  return {size, centred ? (box.height - size.h) / 2 : 0, centred ? (box.width - size.w) / 2 : 0};
}

Image in_letterbox(Image image, const Letterbox& box, Interpolation interpolation) {
  const auto [size, top, left] = letterboxed(box, image.shape);
  for (const Shape& next : {first_shape_in(box, image.shape), size}) {
    if (next != image.shape)
      image = resize(image, next.h, next.w, !box.like_ultralytics, interpolation);
  }
  Image whole{{size.c, box.height, box.width}, {}, image.order};
  whole.pixels.assign(whole.shape.size(), box.fill);
  for (int64_t c = 0; c < size.c; ++c) {
    for (int y = 0; y < size.h; ++y)
      std::copy_n(&image.pixels[(c * size.h + y) * size.w], size.w,
                  &whole.pixels[(c * box.height + top + y) * box.width + left]);
  }
  return whole;
}

Shape resized_shape(const Preprocess& steps, Shape shape) {
  if (steps.letterbox && steps.letterbox->height > 0)
    return {shape.c, steps.letterbox->height, steps.letterbox->width};
  if (steps.stretch_height > 0 && steps.stretch_width > 0)
    return {shape.c, steps.stretch_height, steps.stretch_width};
  if (steps.resize == 0) return shape;
  const auto scaled = [&](int64_t side) {
    return static_cast<int>(
        std::min<int64_t>(side * steps.resize / std::min(shape.h, shape.w), 1'000'000'000));
  };
  return {shape.c, scaled(shape.h), scaled(shape.w)};
}

void convert_color(Image& image, Color color) {
  const int64_t area = image.shape.area();
  std::vector<float>& pixels = image.pixels;
  if (image.shape.c == 1 && color != Color::gray) {
    pixels.resize(3 * area);
    for (int64_t c = 1; c < 3; ++c) std::copy_n(pixels.begin(), area, pixels.begin() + c * area);
    image.shape.c = 3;
  } else if (image.shape.c == 3) {
    const Image::Order wanted = color == Color::bgr ? Image::Order::bgr : Image::Order::rgb;
    if (image.order != Image::Order::as_needed && image.order != wanted) {
      std::swap_ranges(pixels.begin(), pixels.begin() + area, pixels.begin() + 2 * area);
    }
    if (color != Color::gray) return;
    for (int64_t i = 0; i < area; ++i) {
      const float luma = 0.299F * pixels[i] + 0.587F * pixels[area + i] +
                         0.114F * pixels[2 * area + i];  // ITU-R 601
      pixels[i] = image.order == Image::Order::as_needed ? luma : std::round(luma);
    }
    pixels.resize(area);
    image.shape.c = 1;
  }
}

Image read_mean(const Path& path, const Shape& input) {
  const Tensor mean =
      lower_case(path.extension().string()) == ".npy" ? read_npy(path) : caffe::read_blob(path);
  const Dims& dims = mean.dims();
  const auto from_end = [&](size_t i) {
    return i < dims.size() ? static_cast<int>(dims[dims.size() - 1 - i]) : 1;
  };
  const Shape shape{from_end(2), from_end(1), from_end(0)};
  if (shape.size() != mean.size() || shape.c != input.c || shape.h < input.h || shape.w < input.w) {
    refuse("{}: a mean image of {} does not cover the network's input of {}", path.string(),
           to_string(dims), to_string(input));
  }
  if (!all_finite(mean.values()))
    refuse("{}: the mean image contains NaN or infinity", path.string());
  return {shape, {mean.values().begin(), mean.values().end()}};
}

void spread_over_channels(const char* name, std::vector<float>& values, float otherwise,
                          int channels) {
  if (values.size() <= 1)
    values = std::vector<float>(channels, values.empty() ? otherwise : values[0]);
  if (std::ssize(values) != channels)
    refuse("preprocess: {} has {} values, but the network's input has {} channels", name,
           values.size(), channels);
  if (!all_finite(values)) refuse("preprocess: {} must be finite", name);
}

/// Row `y` of channel `c` of the crop of `image`.
const float* cropped_row(const Image& image, const Shape& crop, const Variation& variation,
                         bool like_caffe, int64_t c, int y) {
  const Shape& full = image.shape;
  const auto offset = [&](int room, int axis) {
    // Where the centre falls between two pixels, torchvision rounds to the even one.
    if (!variation.crop && !like_caffe) return static_cast<int>(std::nearbyint(room / 2.0));
    return variation.crop
               ? std::min(static_cast<int>((*variation.crop)[axis] * static_cast<float>(room + 1)),
                          room)
               : room / 2;
  };
  return &image.pixels[(c * full.h + offset(full.h - crop.h, 0) + y) * full.w +
                       offset(full.w - crop.w, 1)];
}

}  // namespace

Shape preprocessed_shape(const Preprocess& preprocess, const Shape& image) {
  Shape shape = preprocess.crop > 0 ? Shape{image.c, preprocess.crop, preprocess.crop}
                                    : resized_shape(preprocess, image);
  if (preprocess.color) shape.c = preprocess.color == Color::gray ? 1 : 3;
  return shape;
}

Preprocessor::Preprocessor(Preprocess preprocess, const Shape& input)
    : steps_(std::move(preprocess)), shape_(input) {
  if (!steps_.color && (input.c == 1 || input.c == 3))
    steps_.color = input.c == 1 ? Color::gray : Color::bgr;
  if (auto& box = steps_.letterbox) {
    if (steps_.crop > 0 || steps_.resize > 0 || steps_.stretch_height > 0)
      refuse("preprocess: give letterbox, or resize and crop, not both");
    if (box->height < 1 || box->width < 1)
      std::tie(box->height, box->width) = std::pair{input.h, input.w};
  }
  const Shape made = preprocessed_shape(steps_, input);
  if (made.c != input.c || ((steps_.crop > 0 || steps_.letterbox) && made != input)) {
    refuse("preprocess: it makes images of {}, but the network's input is {}", to_string(made),
           to_string(input));
  }
  spread_over_channels("mean", steps_.mean, 0, input.c);
  spread_over_channels("std", steps_.std, 1, input.c);
  if (std::count(steps_.std.begin(), steps_.std.end(), 0.0F) > 0)
    refuse("preprocess: std cannot be 0");
  if (!steps_.mean_file.empty()) mean_ = read_mean(steps_.mean_file, input);
}

Box Preprocessor::frame(const Shape& picture) const {
  Placing placing{resized_shape(steps_, picture), 0, 0};
  if (steps_.letterbox) {
    placing = letterboxed(*steps_.letterbox, picture);
  } else {
    placing.top = (shape_.h - placing.size.h) / 2;
    placing.left = (shape_.w - placing.size.w) / 2;
  }
  const auto share = [](int pixels, int of) {
    return static_cast<float>(pixels) / static_cast<float>(of);
  };
  const auto [size, top, left] = placing;
  return {share(left, shape_.w), share(top, shape_.h), share(left + size.w, shape_.w),
          share(top + size.h, shape_.h)};
}

std::optional<Preprocessor> Preprocessor::letterboxed_at(const Shape& input) const {
  if (!steps_.letterbox) return std::nullopt;
  Preprocess steps = steps_;
  steps.letterbox->height = 0;
  return Preprocessor(steps, input);
}

void Preprocessor::apply(Image image, std::span<float> values, const Variation& variation) const {
  if (steps_.color) convert_color(image, *steps_.color);
  if (steps_.letterbox)
    image = in_letterbox(std::move(image), *steps_.letterbox, steps_.interpolation);
  const Shape size = resized_shape(steps_, image.shape);
  const bool fits = steps_.crop > 0 ? size.c == shape_.c && size.h >= shape_.h && size.w >= shape_.w
                                    : size == shape_;
  if (!fits) {
    refuse(
        "the image is {}{}, but the network's input is {}; set resize and crop, or letterbox, in "
        "the preprocessing",
        to_string(size), size == image.shape ? "" : " once resized", to_string(shape_));
  }
  if (size != image.shape)
    image = resize(image, size.h, size.w, !steps_.like_caffe, steps_.interpolation);

  float* target = values.data();
  for (int c = 0; c < shape_.c; ++c) {
    for (int y = 0; y < shape_.h; ++y, target += shape_.w) {
      const float* source = cropped_row(image, shape_, variation, steps_.like_caffe, c, y);
      const float* mean = mean_.pixels.empty()
                              ? nullptr
                              : cropped_row(mean_, shape_, variation, steps_.like_caffe, c, y);
      for (int x = 0; x < shape_.w; ++x)
        target[x] = (source[x] - (mean != nullptr ? mean[x] : steps_.mean[c])) / steps_.std[c];
      if (variation.mirror) std::reverse(target, target + shape_.w);
    }
  }
  if (!all_finite(values)) refuse("the image contains NaN or infinity");
}

}  // namespace prune
