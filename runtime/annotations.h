#pragma once
// What is in a picture, and where.

#include <algorithm>
#include <optional>
#include <vector>

#include "runtime/graph/tensor.h"

namespace prune {

/// In fractions of the width and height of whatever it lies in.
struct Box {
  float left = 0;
  float top = 0;
  float right = 1;
  float bottom = 1;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  static Box around(float x, float y, float width, float height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
};

struct Keypoint {
  float x = 0;
  float y = 0;
  float confidence = 1;
};

inline Box box_around(const std::vector<Keypoint>& points) {
  const auto [left, right] = std::ranges::minmax(points, {}, &Keypoint::x);
  const auto [top, bottom] = std::ranges::minmax(points, {}, &Keypoint::y);
  return {left.x, top.y, right.x, bottom.y};
}

/// A class for each pixel, row by row.
struct Mask {
  static constexpr int kIgnored = 255;

  int height = 0;
  int width = 0;
  std::vector<int> labels{};

  /// At a place given in fractions. -1 outside.
  int at(float x, float y) const {
    if (!(x >= 0 && x < 1 && y >= 0 && y < 1)) return -1;
    return labels[static_cast<int64_t>(double{y} * height) * width +
                  static_cast<int>(double{x} * width)];
  }
};

struct Object {
  Box box;
  int label = 0;
  float score = 1;
  bool is_crowd = false;  ///< A region of many, in which a detection is neither right nor wrong.
  std::vector<Keypoint> keypoints{};
  std::vector<float> extras{};  ///< Whatever else a detector says of it, such as a mask's weights.
  std::vector<Keypoint>
      corners{};  ///< The four of an oriented box, in turn. `box` then surrounds them.
  Mask mask{};    ///< Of 0 and 1, over `box`. Empty if it has none.
};

/// The labels of numbered pictures. Each gives none for a picture that has no labels of its kind.
class Annotations {
 public:
  virtual ~Annotations() = default;
  virtual std::optional<std::vector<Object>> objects(int /*index*/) const { return std::nullopt; }
  /// Throws InputError, naming the file, if it cannot be read.
  virtual std::optional<Mask> mask(int /*index*/) const { return std::nullopt; }
};

}  // namespace prune
