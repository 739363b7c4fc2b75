// A column for each cell: the centre and size of a box, and the classes. Its successors are the
// same.

#include "prune/evaluate/layouts/layout.h"

namespace prune {

std::optional<Head> as_yolov8(const std::vector<OutputTable>& tables, const Shape& input) {
  for (const OutputTable& given : tables) {
    // With a row for each cell, it looks like YOLOX's with one class less.
    const bool is_usual = cells_of(input, given.columns).has_value();
    const OutputTable table = is_usual ? given.turned() : given;
    if (!cells_of(input, table.rows) || table.columns < 5 ||
        table.origin(0) != OutputTable::Origin::arithmetic)
      continue;
    const int classes = table.alike_from(4);
    return Head{{{{table, 0, 4}, {table, 4, classes}}},
                from_centre_and_size,
                is_usual && table.is_probability(4)};
  }
  return std::nullopt;
}

}  // namespace prune
