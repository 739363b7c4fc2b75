#pragma once

#include <cstdlib>
#include <memory>

#include "runtime/graph/tensor.h"

namespace prune::cpu {

/// A batch of values laid out as (image, channel / lanes, y, x, channel % lanes). One lane is
/// NCHW; with 8 or 16 a vector register holds one pixel. Lanes past the last channel stay finite.
struct View {
  float* data = nullptr;
  int batch = 0;
  Shape shape;
  int lanes = 1;

  int blocks() const { return (shape.c + lanes - 1) / lanes; }
  /// A plane is one block of channels of one image.
  int planes() const { return batch * blocks(); }
  int64_t plane_size() const { return shape.area() * lanes; }
  int64_t image_size() const { return blocks() * plane_size(); }
  int64_t size() const { return batch * image_size(); }
  float* plane(int index) const { return data + index * plane_size(); }
  /// The first pixel of a channel; the following ones are `lanes` apart.
  float* channel(int image, int c) const { return plane(image * blocks() + c / lanes) + c % lanes; }
};

/// Below this many elements, starting threads costs more than it saves.
constexpr int64_t kParallelElements = 1 << 13;

/// Copies between two layouts of the same shape and batch.
void copy_layout(const View& from, const View& to);

/// Zeroed floats, aligned for any vector unit.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size);
  float* data() const { return data_.get(); }
  int64_t bytes() const { return size_ * int64_t{sizeof(float)}; }

 private:
  struct Free {
    void operator()(float* data) const { std::free(data); }
  };
  std::unique_ptr<float, Free> data_;
  int64_t size_ = 0;
};

}  // namespace prune::cpu
