// Installed with the public headers, so it is C++17 and includes nothing of ours.
#pragma once

#include <cstdint>

namespace prune {

/// The extent of one image's share of a value. Vectors are c×1×1; unknown shapes are all zero.
struct Shape {
  int c = 0;
  int h = 0;
  int w = 0;

  bool known() const { return c > 0; }
  constexpr int64_t area() const { return int64_t{h} * w; }
  constexpr int64_t size() const { return c * area(); }
  bool operator==(const Shape& other) const { return c == other.c && h == other.h && w == other.w; }
  bool operator!=(const Shape& other) const { return !(*this == other); }
};

/// What an output holds, where the model or its user says so.
enum class Meaning { unknown, scores, values, detections, masks, tags, embeddings, keypoints };

}  // namespace prune
