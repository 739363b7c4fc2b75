#include "prune/surgery/outline.h"

#include "prune/surgery/resize.h"

namespace prune {

std::vector<bool> removed_nodes(const Original& original, const Outline& outline) {
  std::vector<bool> removed(original.graph.nodes.size());
  for (const int block : outline.removed) {
    for (const int node : original.blocks[block].nodes) removed[node] = true;
  }
  return removed;
}

ValueId stand_in_for(ValueId value, const Original& original, const Outline& outline) {
  for (auto block = outline.removed.rbegin(); block != outline.removed.rend(); ++block) {
    if (original.blocks[*block].output == value) value = original.blocks[*block].input;
  }
  return value;
}

Graph at_resolution(const Original& original, const Outline& outline) {
  return outlined(original.graph, original, {outline.input});
}

Graph outlined(Graph graph, const Original& original, const Outline& outline) {
  if (outline.input.known()) graph = resized(graph, outline.input);
  for (auto block = outline.removed.rbegin(); block != outline.removed.rend(); ++block)
    remove_block(graph, original.blocks[*block]);
  return graph;
}

Graph as_written(Graph graph, const Original& original, const Outline& outline) {
  return outline.keeps_input ? in_place_of(original.graph, std::move(graph), outline.zoom) : graph;
}

}  // namespace prune
