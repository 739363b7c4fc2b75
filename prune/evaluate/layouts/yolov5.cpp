// Three rows for each cell: the centre and size of a box, the objectness and the classes. YOLOv7
// too.

#include "prune/evaluate/layouts/layout.h"

namespace prune {

std::optional<Head> as_yolov5(const std::vector<OutputTable>& tables, const Shape& input) {
  for (const OutputTable& table : tables) {
    if (table.rows % 3 != 0 || !cells_of(input, table.rows / 3) || table.columns < 6 ||
        table.origin(0) != OutputTable::Origin::arithmetic)
      continue;
    return Head{{{{table, 0, 4}, {table, 5, table.alike_from(5)}, Columns{table, 4, 1}}},
                from_centre_and_size,
                table.is_probability(4) && table.is_probability(5)};
  }
  return std::nullopt;
}

}  // namespace prune
