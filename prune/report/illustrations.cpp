#include "prune/report/illustrations.h"

#include <fmt/format.h>
#include <yaml-cpp/binary.h>

#include <utility>

#include "proto/data/pictures.h"
#include "prune/evaluate/precision.h"

namespace prune {
namespace {

/// Classes with near numbers get unlike colours.
std::vector<int> class_colour(int label) {
  return {40 + (label * 97 + 200) % 216, 40 + (label * 151 + 30) % 216,
          40 + (label * 59 + 90) % 216};
}

/// Class 0 is taken for the background, and stays clear.
Tensor tinted(Tensor picture, const Reading& reading) {
  const int64_t height = picture.dims()[1];
  const int64_t width = picture.dims()[2];
  const std::span<float> pixels = picture.mutable_values();
  const auto place = [](int64_t pixel, int64_t extent) {
    return (static_cast<float>(pixel) + 0.5F) / static_cast<float>(extent);
  };
  const Box& frame = reading.frame;
  for (int layer = 0; layer < std::ssize(reading.masks); ++layer) {
    for (int64_t i = 0; i < height * width; ++i) {
      const int label =
          reading.masks[layer].at(frame.left + frame.width() * place(i % width, width),
                                  frame.top + frame.height() * place(i / width, height));
      for (int c = 0; c < 3 && label > 0; ++c)
        pixels[c * height * width + i] =
            (pixels[c * height * width + i] + static_cast<float>(class_colour(label + layer)[c])) /
            2;
    }
  }
  return picture;
}

std::string svg_of(const Tensor& picture, const Reading& reading, const char* title) {
  const auto height = static_cast<float>(picture.dims()[1]);
  const auto width = static_cast<float>(picture.dims()[2]);
  const std::string jpeg = encode_jpeg(tinted(picture, reading));
  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 {0} {1}" role="img"><title>{2}</title><image width="{0}" height="{1}" href="data:image/jpeg;base64,{3}"/>)",
      width, height, title,
      YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size()));
  for (const auto& [box, label, score, is_crowd, keypoints, extras] : confident(reading.objects)) {
    for (int k = 0; k < std::ssize(keypoints); ++k) {
      if (keypoints[k].confidence >= 0.5F)
        svg += fmt::format(R"svg(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="rgb({})"/>)svg",
                           keypoints[k].x * width, keypoints[k].y * height,
                           fmt::join(class_colour(k), ","));
    }
    svg += fmt::format(
        R"svg(<rect x="{0:.1f}" y="{1:.1f}" width="{2:.1f}" height="{3:.1f}" fill="none" stroke="rgb({4})" stroke-width="2"/>)svg"
        R"(<text x="{0:.1f}" y="{1:.1f}" dx="3" dy="12" fill="#fff" stroke="#000" stroke-width="2" paint-order="stroke">{5}: {6:.2f}</text>)",
        box.left * width, box.top * height, std::max(box.width(), 0.0F) * width,
        std::max(box.height(), 0.0F) * height, fmt::join(class_colour(label), ","), label, score);
  }
  return svg + "</svg>";
}

}  // namespace

void add_illustrations(const std::vector<Illustration>& illustrations, Page& page) {
  std::optional<bool> section;
  for (const auto& [name, picture, agreement, is_among_worst, original, compressed] :
       illustrations) {
    if (std::exchange(section, is_among_worst) != is_among_worst) {
      page.heading(is_among_worst ? "The worst images" : "Typical images");
      page.paragraph(
          std::string("The original is on the left, and the compressed model on the right.") +
          (original.masks.empty() ? " Each box has its class and its score." : ""));
    }
    page.add_html(fmt::format(
        "<figure>{}{}<figcaption>{}: they agree by {:.0f}%</figcaption></figure>\n",
        svg_of(picture, original, "Original"), svg_of(picture, compressed, "Compressed"),
        escape_html(Path(name).filename()), agreement));
  }
}

}  // namespace prune
