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

constexpr PoolingExtent pooling_extent(const WindowAxis& axis, int position, int input,
                                       bool counts_padding = true) {
  const int begin = axis.source(position, 0);
  const int end = std::min(begin + axis.size, input + (counts_padding ? axis.end_pad() : 0));
  return {std::max(begin, 0), std::min(end, input),
          std::max(end - (counts_padding ? begin : std::max(begin, 0)), 1)};
}

}  // namespace prune
