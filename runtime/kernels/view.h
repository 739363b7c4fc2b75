#pragma once

#include <array>

#include "runtime/graph/tensor.h"

#if defined(__CUDACC__)
#define PRUNE_PORTABLE __host__ __device__
#else
#define PRUNE_PORTABLE
#endif

namespace prune::kernels {

/// A layout is the number of channels that lie side by side: these two, or a vector's 8 or 16.
constexpr int kChannelsFirst = 1;
constexpr int kChannelsLast = 0;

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

  static constexpr View of(float* data, int batch, const Shape& shape, int layout) {
    return {data, batch, shape, layout == kChannelsLast ? shape.c : layout};
  }
  /// One value for each of `size` channels.
  static constexpr View vector(float* data, int64_t size) {
    return {data, 1, {static_cast<int>(size), 1, 1}};
  }

  constexpr int blocks() const { return (shape.c + lanes - 1) / lanes; }
  /// A plane is one block of channels of one image.
  constexpr int planes() const { return batch * blocks(); }
  constexpr int64_t plane_size() const { return shape.area() * lanes; }
  constexpr int64_t image_size() const { return blocks() * plane_size(); }
  constexpr int64_t size() const { return batch * image_size(); }
  constexpr float* plane(int index) const { return data + index * plane_size(); }
  constexpr View images(int first, int count) const {
    return {data + first * image_size(), count, shape, lanes};
  }

  /// Where a channel's first pixel is; the following ones are `lanes` apart.
  constexpr int64_t offset(int image, int c) const {
    return lanes == 1 ? (int64_t{image} * shape.c + c) * shape.area()
                      : (int64_t{image} * blocks() + c / lanes) * plane_size() + c % lanes;
  }
  constexpr float* channel(int image, int c) const { return data + offset(image, c); }
  constexpr float& operator[](At at) const {
    return channel(at.image, at.c)[(int64_t{at.y} * shape.w + at.x) * lanes];
  }
  constexpr bool has(int y, int x) const { return y >= 0 && y < shape.h && x >= 0 && x < shape.w; }

  constexpr At locate(int64_t index) const {
    const int image = static_cast<int>(index / image_size());
    const int inside = static_cast<int>(index - image * image_size());
    const int row = inside / lanes / shape.w;
    return {image, row / shape.h * lanes + inside % lanes, row % shape.h, inside / lanes % shape.w};
  }

  /// For two layouts of one shape.
  constexpr bool has_order_of(const View& other) const {
    return lanes == other.lanes || (shape.area() == 1 && image_size() == other.image_size());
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

  MatrixView t() const { return {data, columns, rows, !transposed}; }
  /// One of the matrices of this size that follow it.
  MatrixView later(int64_t count) const {
    return {data + count * rows * columns, rows, columns, transposed};
  }
  /// The distance between the rows as they are stored.
  int stride() const { return transposed ? rows : columns; }
};

}  // namespace prune::kernels
