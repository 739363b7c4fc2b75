#include "runtime/graph/arena.h"

#include <algorithm>

namespace prune {

int ArenaPlan::add(int64_t bytes, int step) {
  constexpr int64_t kAlignment = 256;  // Enough for any vector unit and for tensor cores.
  buffers_.push_back({(bytes + kAlignment - 1) / kAlignment * kAlignment, step, step});
  return static_cast<int>(buffers_.size()) - 1;
}

void ArenaPlan::use(int buffer, int step) {
  if (step == kAlways) buffers_[buffer].first = 0;
  buffers_[buffer].last = std::max(buffers_[buffer].last, step);
}

int64_t ArenaPlan::place() {
  std::vector<Buffer*> by_size;
  by_size.reserve(buffers_.size());
  for (Buffer& buffer : buffers_) by_size.push_back(&buffer);
  std::stable_sort(by_size.begin(), by_size.end(),
                   [](const Buffer* a, const Buffer* b) { return a->bytes > b->bytes; });

  // Largest first, each into the lowest gap among the buffers that are alive with it.
  std::vector<const Buffer*> by_offset;
  int64_t total = 0;
  for (Buffer* buffer : by_size) {
    buffer->offset = 0;
    for (const Buffer* other : by_offset) {
      if (other->last < buffer->first || buffer->last < other->first) continue;
      if (buffer->offset + buffer->bytes <= other->offset) break;
      buffer->offset = std::max(buffer->offset, other->offset + other->bytes);
    }
    const auto after = std::find_if(by_offset.begin(), by_offset.end(), [&](const Buffer* other) {
      return other->offset > buffer->offset;
    });
    by_offset.insert(after, buffer);
    total = std::max(total, buffer->offset + buffer->bytes);
  }
  return total;
}

}  // namespace prune
