#include "prune/evaluate/answers.h"

#include <algorithm>
#include <array>

#include "prune/surgery/resize.h"
#include "runtime/graph/shapes.h"

namespace prune {

namespace {

/// An output is of the first kind that takes it.
constexpr std::array kRecognisers{&kDetections, &kKeypoints, &kMasks, &kTags,
                                  &kEmbeddings, &kScores,    &kValues};

}  // namespace

const Answer* Answers::with(bool Traits::* trait) const {
  const auto found =
      std::ranges::find_if(all, [&](const Answer& one) { return one.kind->traits().*trait; });
  return found == all.end() ? nullptr : &*found;
}

const Answer* Answers::classifying() const {
  const auto found = std::ranges::find(all, std::vector{classes}, &Answer::values);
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
  for (const Recogniser* recogniser : kRecognisers) {
    for (Answer& answer : recogniser->claim(graph, unclaimed)) {
      if (std::ranges::find(answers.all, answer.values, &Answer::values) == answers.all.end())
        answers.all.push_back(std::move(answer));
    }
  }
  if (answers.all.empty()) require_runnable(graph, graph.nodes.front());

  // The order must not depend on where a file puts its softmaxes, or whether it has them.
  std::ranges::sort(answers.all, {},
                    [&](const Answer& answer) { return graph.producer(answer.values.front()); });

  for (const Answer& answer : answers.all) {
    std::ranges::copy(answer.values, std::back_inserter(answers.values));
    if (answer.kind->traits().names_classes && answer.shape.area() == 1 && answer.shape.c > 1 &&
        answers.classes != graph.scores())
      answers.classes = answer.values.front();
  }
  return answers;
}

Meaning meaning_of(const Sampled& output) {
  return (*std::ranges::find_if(kRecognisers,
                                [&](const Recogniser* kind) {
                                  return kind->resembles != nullptr && kind->resembles(output);
                                }))
      ->meaning;
}

ResizedImages inputs_for(const Graph& graph, const ImageSource& images, double zoom) {
  return {images, graph.fed_shape(), zoom,
          graph.fed_shape() != images.shape() && answers_of(graph).any(&Traits::has_anchors)};
}

Graph comparable_with(const Graph& original, Graph graph) {
  return answers_of(original).any(&Traits::has_anchors) ? std::move(graph)
                                                        : in_place_of(original, std::move(graph));
}

std::vector<float> read_answer(Program& program, const Graph& graph, const Answer& answer,
                               size_t images) {
  return read_answer(std::bind_front(&Program::read, &program), graph, answer, images);
}

std::vector<float> read_answer(const ValueReader& read, const Graph& graph, const Answer& answer,
                               size_t images) {
  const size_t whole = answer.shape.size();
  std::vector<float> numbers(images * whole);
  size_t first = 0;
  for (const ValueId value : answer.values) {
    const size_t size = graph.shape(value).size();
    std::vector<float> own(images * size);
    read(value, own);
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
