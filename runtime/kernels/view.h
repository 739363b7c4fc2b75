#pragma once

#include <array>

#include "runtime/graph/tensor.h"
#include "runtime/half.h"

namespace prune::kernels {

/// A layout is the number of channels that lie side by side: these two, or a vector's 8 or 16.
constexpr int kChannelsFirst = 1;
constexpr int kChannelsLast = 0;
/// Channels last, in half precision. Only GPUs have it.
constexpr int kHalvesLast = -1;

/// A GPU has only those three, and images of under 2³¹ elements, so its addresses are quick to
/// find.
#if defined(__CUDA_ARCH__)
constexpr bool kHasVectorLayouts = false;
#else
constexpr bool kHasVectorLayouts = true;
#endif

/// One element's place.
struct At {
  int image;
  int c;
  int y;
  int x;
};

/// Values in a device's memory, laid out as (image, channel / lanes, y, x, channel % lanes). One
/// lane is NCHW, and as many as channels is NHWC. Lanes past the last channel stay finite.
struct View {
  float* data = nullptr;
  int batch = 0;
  Shape shape;
  int lanes = 1;
  /// Whether `data` holds halves. Then only load, store and images may reach them.
  bool halves = false;

  static constexpr View of(float* data, int batch, const Shape& shape, int layout) {
    return {data, batch, shape, layout <= kChannelsLast ? shape.c : layout, layout == kHalvesLast};
  }
  /// One value for each of `size` channels.
  static constexpr View vector(float* data, int64_t size) {
    return {data, 1, {static_cast<int>(size), 1, 1}};
  }

  constexpr int blocks() const {
    return kHasVectorLayouts ? (shape.c + lanes - 1) / lanes : lanes == 1 ? shape.c : 1;
  }
  /// A plane is one block of channels of one image.
  constexpr int planes() const { return batch * blocks(); }
  constexpr int64_t plane_size() const { return shape.area() * lanes; }
  constexpr int64_t image_size() const { return blocks() * plane_size(); }
  constexpr int64_t size() const { return batch * image_size(); }
  constexpr float* plane(int index) const { return data + index * plane_size(); }
  constexpr int64_t bytes() const { return size() * (halves ? 2 : 4); }
  /// The memory that it takes, in floats.
  constexpr int64_t floats() const { return (bytes() + 3) / 4; }
  View images(int first, int count) const {
    const int64_t skipped = first * image_size();
    return {halves ? reinterpret_cast<float*>(reinterpret_cast<uint16_t*>(data) + skipped)
                   : data + skipped,
            count, shape, lanes, halves};
  }

  /// Where a channel's first pixel is; the following ones are `lanes` apart.
  constexpr int64_t offset(int image, int c) const {
    if (lanes == 1) return (int64_t{image} * shape.c + c) * shape.area();
    if (!kHasVectorLayouts || lanes == shape.c) return image * plane_size() + c;
    return (int64_t{image} * blocks() + c / lanes) * plane_size() + c % lanes;
  }
  constexpr float* channel(int image, int c) const { return data + offset(image, c); }
  constexpr int64_t index_of(At at) const {
    if (kHasVectorLayouts && ((lanes != 1 && lanes != shape.c) || shape.size() > INT32_MAX))
      return offset(at.image, at.c) + (int64_t{at.y} * shape.w + at.x) * lanes;
    const int area = shape.h * shape.w;
    const int inside = (at.y * shape.w + at.x) * lanes + at.c * (lanes == 1 ? area : 1);
    return int64_t{at.image} * int{area * shape.c} + inside;
  }
  constexpr float& operator[](At at) const { return data[index_of(at)]; }

  PRUNE_PORTABLE float load(int64_t index) const {
    return halves ? from_half(reinterpret_cast<const uint16_t*>(data)[index]) : data[index];
  }
  PRUNE_PORTABLE void store(int64_t index, float value) const {
    if (halves) {
      reinterpret_cast<uint16_t*>(data)[index] = to_half(value);
    } else {
      data[index] = value;
    }
  }
  PRUNE_PORTABLE float load(At at) const { return load(index_of(at)); }
  PRUNE_PORTABLE void store(At at, float value) const { store(index_of(at), value); }
  constexpr bool has(int y, int x) const { return y >= 0 && y < shape.h && x >= 0 && x < shape.w; }

  /// For two layouts of one shape.
  constexpr bool has_order_of(const View& other) const {
    return halves == other.halves &&
           (lanes == other.lanes || (shape.area() == 1 && image_size() == other.image_size()));
  }
};

/// All the memory that one body touches. Those that it does not take are empty.
using Views = std::array<View, 6>;

/// A row-major matrix in a device's memory, or the transpose of one.
struct MatrixView {
  float* data;
  int rows;
  int columns;
  bool transposed = false;
  bool halves = false;

  MatrixView t() const { return {data, columns, rows, !transposed, halves}; }
  /// One of the matrices of this size that follow it.
  MatrixView later(int64_t count) const {
    return {data + count * rows * columns, rows, columns, transposed};
  }
  /// The distance between the rows as they are stored.
  int stride() const { return transposed ? rows : columns; }
};

}  // namespace prune::kernels
