#pragma once

#include <algorithm>

#include "runtime/graph/operators.h"

namespace prune {

/// The inputs along one axis that a pooling window covers, and what an average divides by.
struct PoolingExtent {
  int begin;
  int end;
  int divisor;
};

constexpr PoolingExtent pooling_extent(const WindowAxis& axis, int position, int input) {
  const int begin = axis.source(position, 0);
  const int end = std::min(begin + axis.size, input + axis.pad);
  return {std::max(begin, 0), std::min(end, input), std::max(end - begin, 1)};
}

}  // namespace prune
