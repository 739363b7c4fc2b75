#include "prune/surgery/original.h"

#include "prune/surgery/fold.h"

namespace prune {

Original original_of(const Graph& given, bool fold) {
  Original original{given, fold ? folded(given) : given, {}};
  original.groups = find_channel_groups(original.graph);
  original.blocks = find_blocks(original.graph);
  return original;
}

}  // namespace prune
