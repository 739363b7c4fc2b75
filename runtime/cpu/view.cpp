#include "runtime/cpu/view.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace prune::cpu {

void copy_layout(const View& from, const View& to) {
  if (from.lanes == to.lanes) {
    std::copy_n(from.data, from.size(), to.data);
    return;
  }
  constexpr int64_t kPixels = 128;  // A run whose strided side stays in the first-level cache.
  const int lanes = std::max(from.lanes, to.lanes);
  const int64_t area = to.shape.area();
#pragma omp parallel for collapse(2) if (to.size() > kParallelElements)
  for (int image = 0; image < to.batch; ++image) {
    for (int first = 0; first < to.shape.c; first += lanes) {
      for (int64_t begin = 0; begin < area; begin += kPixels) {
        const int64_t end = std::min(begin + kPixels, area);
        for (int c = first; c < std::min(first + lanes, to.blocks() * to.lanes); ++c) {
          float* target = to.channel(image, c);
          if (c < to.shape.c) {
            const float* source = from.channel(image, c);
            for (int64_t i = begin; i < end; ++i) target[i * to.lanes] = source[i * from.lanes];
          } else {
            for (int64_t i = begin; i < end; ++i) target[i * to.lanes] = 0;
          }
        }
      }
    }
  }
}

Buffer::Buffer(int64_t size) : size_(size) {
  if (size == 0) return;
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t alignment = bytes() >= kHugePage ? kHugePage : 64;
  const int64_t rounded = (bytes() + alignment - 1) / alignment * alignment;
  data_.reset(static_cast<float*>(std::aligned_alloc(alignment, rounded)));
  if (!data_) throw std::bad_alloc();
  if (alignment == kHugePage) madvise(data(), rounded, MADV_HUGEPAGE);  // Only a hint.
  std::fill_n(data(), size, 0.0F);
}

}  // namespace prune::cpu
