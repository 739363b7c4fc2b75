#include "runtime/device.h"

namespace prune {

void feed(Program& program, const Graph& graph, std::span<const float> images) {
  if (graph.fed == 1) return program.write(graph.inputs.front(), images);
  const size_t whole = graph.fed_shape().size();
  size_t first = 0;
  for (const ValueId input : graph.fed_inputs()) {
    const size_t size = graph.shape(input).size();
    std::vector<float> values;
    for (size_t at = first; at < images.size(); at += whole)
      values.insert(values.end(), &images[at], images.data() + at + size);
    program.write(input, values);
    first += size;
  }
}

}  // namespace prune
