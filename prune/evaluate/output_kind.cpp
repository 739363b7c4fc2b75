#include "prune/evaluate/output_kind.h"

namespace prune {

std::vector<Answer> claim_each(std::vector<ValueId>& leaving,
                               const std::function<std::optional<Answer>(ValueId)>& compared) {
  std::vector<Answer> answers;
  std::erase_if(leaving, [&](ValueId value) {
    const std::optional<Answer> answer = compared(value);
    if (answer) answers.push_back(*answer);
    return answer.has_value();
  });
  return answers;
}

Answer answer_at(const Graph& graph, ValueId output, ValueId value,
                 std::shared_ptr<const OutputKind> kind) {
  const Value& named = graph.values[output];
  return {
      named.outer_name(), {value}, graph.shape(value), std::move(kind), named.meaning_is_guessed};
}

const Node& closing_node(const Graph& graph, ValueId value) {
  const Node* last = &graph.nodes[graph.producer(value)];
  while (last->is<Resize>() && graph.producer(last->input()) >= 0)
    last = &graph.nodes[graph.producer(last->input())];
  return *last;
}

double OutputKind::divergence(const Compared& images, double temperature, int /*outputs*/) const {
  std::vector<float> unused(images.shape.size());
  double sum = 0;
  for (size_t slot = 0; slot < images.images(); ++slot)
    sum += loss(images.image(slot), temperature, 1, unused);
  return sum / static_cast<double>(images.images());
}

}  // namespace prune
