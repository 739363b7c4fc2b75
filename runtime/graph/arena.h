#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace prune {

/// Lays buffers out in one allocation, so that those never alive together share memory.
class ArenaPlan {
 public:
  static constexpr int kAlways = std::numeric_limits<int>::max();

  /// A new buffer of `bytes`, first used at `step`. Returns its id.
  int add(int64_t bytes, int step);
  /// Keeps `buffer` alive at `step`, or from start to end for kAlways.
  void use(int buffer, int step);
  /// Fixes the offsets, and returns the bytes needed in all.
  int64_t place();
  int64_t offset(int buffer) const { return buffers_[buffer].offset; }

 private:
  struct Buffer {
    int64_t bytes;
    int first;
    int last;
    int64_t offset = 0;
  };
  std::vector<Buffer> buffers_;
};

}  // namespace prune
