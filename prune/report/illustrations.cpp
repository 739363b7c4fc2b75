#include "prune/report/illustrations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/binary.h>

#include <utility>

#include "proto/data/pictures.h"
#include "prune/evaluate/instance_masks.h"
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
  const std::vector<Object> objects = confident(reading.objects);
  for (int64_t i = 0; i < height * width; ++i) {
    const float x = place(i % width, width);
    const float y = place(i / width, height);
    const auto tint = [&](int colour) {
      for (int c = 0; c < 3; ++c)
        pixels[c * height * width + i] =
            (pixels[c * height * width + i] + static_cast<float>(class_colour(colour)[c])) / 2;
    };
    for (int layer = 0; layer < std::ssize(reading.masks); ++layer) {
      const int label =
          reading.masks[layer].at(frame.left + frame.width() * x, frame.top + frame.height() * y);
      if (label > 0) tint(label + layer);
    }
    for (const Object& object : objects) {
      if (covers(object, x, y)) tint(object.label);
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
  for (const auto& [box, label, score, is_crowd, keypoints, extras, corners, mask] :
       confident(reading.objects)) {
    for (int k = 0; k < std::ssize(keypoints); ++k) {
      if (keypoints[k].confidence >= 0.5F)
        svg += fmt::format(R"svg(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="rgb({})"/>)svg",
                           keypoints[k].x * width, keypoints[k].y * height,
                           fmt::join(class_colour(k), ","));
    }
    std::string points;
    const std::vector<Keypoint> upright{
        {box.left, box.top}, {box.right, box.top}, {box.right, box.bottom}, {box.left, box.bottom}};
    for (const Keypoint& corner : corners.empty() ? upright : corners)
      points += fmt::format("{:.1f},{:.1f} ", corner.x * width, corner.y * height);
    svg += fmt::format(
        R"svg(<polygon points="{}" fill="none" stroke="rgb({})" stroke-width="2"/>)svg"
        R"(<text x="{:.1f}" y="{:.1f}" dx="3" dy="12" fill="#fff" stroke="#000" stroke-width="2" paint-order="stroke">{}: {:.2f}</text>)",
        points, fmt::join(class_colour(label), ","), box.left * width, box.top * height, label,
        score);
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
