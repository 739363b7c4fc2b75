#include "prune/evaluate/answers.h"

#include <algorithm>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool leaves_runnable_part(const Graph& graph, const Node& node) {
  const std::vector<int> readers = graph.consumers(node.output());
  return is_runnable(graph, node) &&
         (graph.is_output(node.output()) || std::any_of(readers.begin(), readers.end(), [&](int i) {
            return !is_runnable(graph, graph.nodes[i]);
          }));
}

}  // namespace

std::vector<ValueId> Answers::of_kind(const OutputKind& kind) const {
  std::vector<ValueId> found = values;
  std::erase_if(found, [&](ValueId value) { return kinds.at(value) != &kind; });
  return found;
}

Answers answers_of(const Graph& graph) {
  std::vector<const Node*> unclaimed;
  for (const Node& node : graph.nodes) {
    if (leaves_runnable_part(graph, node)) unclaimed.push_back(&node);
  }
  Answers answers;
  // An output is of the first kind that claims it.
  for (const OutputKind* kind : {&scores_kind(), &values_kind()}) {
    std::erase_if(unclaimed, [&](const Node* node) {
      const ValueId value = kind->claim(graph, *node);
      if (value >= 0 && answers.kinds.emplace(value, kind).second) answers.values.push_back(value);
      return value >= 0;
    });
  }
  if (answers.values.empty()) require_runnable(graph, graph.nodes.front());

  // The order must not depend on where a file puts its softmaxes, or whether it has them.
  std::sort(answers.values.begin(), answers.values.end(),
            [&](ValueId a, ValueId b) { return graph.producer(a) < graph.producer(b); });

  // Exported classifiers seldom have their softmax.
  const ValueId last = graph.outputs.back();
  answers.guessed = answers.of_kind(scores_kind()).empty() && contains(answers.values, last) &&
                    graph.values[last].meaning == Meaning::unknown && graph.shape(last).c > 1 &&
                    graph.shape(last).area() == 1;
  if (answers.guessed) answers.kinds[last] = &scores_kind();
  for (const ValueId value : answers.of_kind(scores_kind())) {
    if (graph.shape(value).area() == 1 && answers.classes != graph.scores())
      answers.classes = value;
  }
  return answers;
}

}  // namespace prune
