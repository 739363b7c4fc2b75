// A row for each cell: a box, the objectness and the classes. The box is an offset from the cell
// and the logarithm of a size, both in strides, unless the graph has decoded it.

#include <algorithm>
#include <cmath>

#include "prune/evaluate/layouts/layout.h"

namespace prune {

std::optional<Head> as_yolox(const std::vector<OutputTable>& tables, const Shape& input) {
  for (const OutputTable& table : tables) {
    const std::optional<std::vector<Cell>> cells = cells_of(input, table.rows);
    if (!cells || table.columns < 6) continue;
    const std::vector<Anchors> levels{
        {{table, 0, 4}, {table, 5, table.alike_from(5)}, Columns{table, 4, 1}}};
    // Decoded, it looks like YOLOv8's with one class more.
    if (table.origin(0) != OutputTable::Origin::layer)
      return Head{levels, from_centre_and_size, false};
    const auto box = [grid = *cells](int anchor, std::span<const float> numbers) {
      constexpr float kLargestLogarithm = 10;
      const auto [x, y, stride] = grid[anchor];
      const auto size = [&](int i) {
        return std::exp(std::min(numbers[i], kLargestLogarithm)) * grid[anchor].stride;
      };
      return Box::around((x + numbers[0]) * stride, (y + numbers[1]) * stride, size(2), size(3));
    };
    return Head{levels, box, table.is_probability(4) && table.is_probability(5)};
  }
  return std::nullopt;
}

}  // namespace prune
