#pragma once

#include <numeric>
#include <vector>

namespace prune {

template <class Range, class Item>
bool contains(const Range& range, const Item& item) {
  for (const auto& member : range) {
    if (member == item) return true;
  }
  return false;
}

/// 0, 1, ... count - 1
inline std::vector<int> first_indices(int count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace prune
