#include "prune/finetune/augment.h"

#include <cstdlib>

namespace prune {

void add_jittered(std::span<const float> image, const Shape& shape, float weight, Random& random,
                  std::span<float> sum) {
  const auto sources = [&](int extent, bool mirror) {
    const int shift = random.below(2 * (extent / 8) + 1) - extent / 8;
    std::vector<int> places(extent);
    for (int i = 0; i < extent; ++i)
      places[mirror ? extent - 1 - i : i] = extent - 1 - std::abs(extent - 1 - std::abs(i + shift));
    return places;
  };
  const std::vector<int> rows = sources(shape.h, false);
  const std::vector<int> columns = sources(shape.w, random.below(2) == 1);
  float* target = sum.data();
  for (int64_t c = 0; c < shape.c; ++c) {
    for (const int y : rows) {
      for (const int x : columns) *target++ += weight * image[(c * shape.h + y) * shape.w + x];
    }
  }
}

}  // namespace prune
