// Decoded boxes in one table and class scores in another, as SSD gives them, and as any detector
// gives them to an NMS. After a softmax, the first class is the background.

#include "prune/evaluate/layouts/layout.h"

namespace prune {

std::optional<Head> as_ssd(const std::vector<OutputTable>& tables, const Shape& /*input*/) {
  constexpr int kFewestAnchors = 32;
  std::optional<Head> best;
  for (const OutputTable& given_boxes : tables) {
    const OutputTable boxes = given_boxes.rows == 4 ? given_boxes.turned() : given_boxes;
    // Straight from a layer, they are offsets from anchors that the model does not have.
    if (boxes.columns != 4 || boxes.rows < kFewestAnchors ||
        boxes.origin(0) != OutputTable::Origin::arithmetic)
      continue;
    for (const OutputTable& given : tables) {
      const OutputTable scores = given.rows == boxes.rows ? given : given.turned();
      if (scores.value == boxes.value || scores.rows != boxes.rows) continue;
      const int first =
          scores.origin(0) == OutputTable::Origin::softmax && scores.columns > 1 ? 1 : 0;
      if (best && best->levels[0].scores.count >= scores.columns - first) continue;
      best = Head{{{{boxes, 0, 4}, {scores, first, scores.columns - first}}},
                  nullptr,
                  scores.is_probability(0)};
    }
  }
  return best;
}

}  // namespace prune
