// A row for each cell: the classes, and for each edge of the box, logits over its distance from the
// cell in strides. NanoDet-Plus has one table, and the first NanoDet two for each stride.

#include <algorithm>
#include <cmath>

#include "prune/evaluate/layouts/layout.h"

namespace prune {

namespace {

constexpr int kDistances = 8;

/// `shift` is where in its cell an anchor lies.
auto by_distances(std::vector<Cell> cells, float shift) {
  return [grid = std::move(cells), shift](int anchor, std::span<const float> numbers) {
    const auto distance = [&](size_t edge) {
      const std::span<const float> logits = numbers.subspan(edge * kDistances, kDistances);
      const float peak = std::ranges::max(logits);
      float total = 0;
      float sum = 0;
      for (int i = 0; i < kDistances; ++i) {
        total += std::exp(logits[i] - peak);
        sum += static_cast<float>(i) * std::exp(logits[i] - peak);
      }
      return sum / total;
    };
    const auto [x, y, stride] = grid[anchor];
    return Box{(x + shift - distance(0)) * stride, (y + shift - distance(1)) * stride,
               (x + shift + distance(2)) * stride, (y + shift + distance(3)) * stride};
  };
}

std::optional<Head> with_tables_by_stride(const std::vector<OutputTable>& tables,
                                          const Shape& input) {
  std::vector<Anchors> levels;
  std::vector<Cell> cells;
  for (int stride = 8; stride <= 64; stride *= 2) {
    const std::vector<Cell> own = cells_at(input, stride);
    const OutputTable* boxes = nullptr;
    const OutputTable* scores = nullptr;
    for (const OutputTable& table : tables) {
      if (table.rows == std::ssize(own)) (table.is_probability(0) ? scores : boxes) = &table;
    }
    if (boxes == nullptr || scores == nullptr || boxes->columns != 4 * kDistances ||
        (!levels.empty() && scores->columns != levels[0].scores.count))
      break;
    levels.push_back({{*boxes, 0, boxes->columns}, {*scores, 0, scores->columns}});
    cells.insert(cells.end(), own.begin(), own.end());
  }
  if (levels.size() < 2) return std::nullopt;
  return Head{levels, by_distances(cells, 0.5F), true};
}

}  // namespace

std::optional<Head> as_nanodet(const std::vector<OutputTable>& tables, const Shape& input) {
  for (const OutputTable& table : tables) {
    const std::optional<std::vector<Cell>> cells = cells_of(input, table.rows);
    const int classes = table.columns - 4 * kDistances;
    if (!cells || classes < 1 || table.is_probability(classes)) continue;
    return Head{{{{table, classes, 4 * kDistances}, {table, 0, classes}}},
                by_distances(*cells, 0),
                table.is_probability(0) && table.alike_from(0) == classes};
  }
  return with_tables_by_stride(tables, input);
}

}  // namespace prune
