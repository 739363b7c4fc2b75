#include "prune/evaluate/answers.h"

#include <algorithm>

#include "runtime/graph/shapes.h"

namespace prune {

std::vector<ValueId> Answers::of_kind(const std::shared_ptr<const OutputKind>& kind) const {
  std::vector<ValueId> found;
  for (const Answer& answer : all) {
    if (answer.kind == kind) found.push_back(answer.values.front());
  }
  return found;
}

const Answer* Answers::pictured() const {
  const auto found =
      std::ranges::find_if(all, [](const Answer& one) { return one.kind->is_pictured(); });
  return found == all.end() ? nullptr : &*found;
}

std::vector<ValueId> leaving_values(const Graph& graph) {
  std::vector<bool> leaves(graph.values.size());
  for (const ValueId output : graph.outputs) leaves[output] = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs)
      leaves[input] = leaves[input] || !is_runnable(graph, node);
  }
  std::vector<ValueId> values;
  for (const Node& node : graph.nodes) {
    if (is_runnable(graph, node) && leaves[node.output()]) values.push_back(node.output());
  }
  return values;
}

Answers answers_of(const Graph& graph) {
  std::vector<ValueId> unclaimed = leaving_values(graph);
  Answers answers;
  // An output is of the first kind that claims it.
  for (const auto claim : {claim_detections, claim_masks, claim_scores, claim_values}) {
    for (Answer& answer : claim(graph, unclaimed)) {
      if (std::ranges::find(answers.all, answer.values, &Answer::values) == answers.all.end())
        answers.all.push_back(std::move(answer));
    }
  }
  if (answers.all.empty()) require_runnable(graph, graph.nodes.front());

  // The order must not depend on where a file puts its softmaxes, or whether it has them.
  std::ranges::sort(answers.all, {},
                    [&](const Answer& answer) { return graph.producer(answer.values.front()); });

  // Exported classifiers seldom have their softmax.
  const ValueId last = graph.outputs.back();
  answers.guessed = answers.of_kind(scores_kind()).empty() &&
                    contains(answers.of_kind(values_kind()), last) &&
                    graph.values[last].meaning == Meaning::unknown && graph.shape(last).c > 1 &&
                    graph.shape(last).area() == 1;
  for (Answer& answer : answers.all) {
    std::ranges::copy(answer.values, std::back_inserter(answers.values));
    if (answers.guessed && answer.values.front() == last) answer.kind = scores_kind();
    if (answer.kind == scores_kind() && answer.shape.area() == 1 &&
        answers.classes != graph.scores())
      answers.classes = answer.values.front();
  }
  return answers;
}

std::vector<float> read_answer(Program& program, const Graph& graph, const Answer& answer,
                               size_t images) {
  const size_t whole = answer.shape.size();
  std::vector<float> numbers(images * whole);
  size_t first = 0;
  for (const ValueId value : answer.values) {
    const size_t size = graph.shape(value).size();
    std::vector<float> own(images * size);
    program.read(value, own);
    if (size == whole) return own;
    for (size_t image = 0; image < images; ++image)
      std::copy_n(&own[image * size], size, &numbers[image * whole + first]);
    first += size;
  }
  return numbers;
}

void write_answer_gradient(Program& program, const Graph& graph, const Answer& answer,
                           std::span<const float> gradient) {
  size_t first = 0;
  for (const ValueId value : answer.values) {
    const size_t size = graph.shape(value).size();
    std::vector<float> own;
    for (size_t at = first; at < gradient.size(); at += answer.shape.size())
      std::ranges::copy(gradient.subspan(at, size), std::back_inserter(own));
    program.write_gradient(value, own);
    first += size;
  }
}

}  // namespace prune
