#include "prune/inputs/class_cut.h"

#include <set>

#include "prune/evaluate/answers.h"
#include "prune/evaluate/evaluate.h"
#include "prune/evaluate/layouts/layout.h"
#include "prune/labels/metadata.h"
#include "prune/surgery/anchors.h"
#include "prune/surgery/weights.h"
#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// A layer's channels, by class.
struct ClassChannels {
  int layer;
  std::vector<int> channels;
};

bool treats_channels_apart(const Node& node) {
  return node.inputs.size() == 1 && (node.is<Activation>() || node.is<Softmax>() ||
                                     node.is<Resize>() || node.is<Pooling>() || node.is<Dropout>());
}

/// The layer and the channel that a score comes from.
std::pair<int, int> maker_of(const Graph& graph, Entry score) {
  while (true) {
    score = first_place_of(graph, score);
    const int index = graph.producer(score.value);
    if (index < 0) refuse("classes: no layer makes its scores");
    const Node& node = graph.nodes[index];
    const auto channel = static_cast<int>(score.offset / graph.shape(score.value).area());
    if (node.is_linear() && groups_of(node) == 1 && !graph.shares_parameters(node))
      return {index, channel};
    if (!treats_channels_apart(node))
      refuse("classes: its scores come from layer '{}', which cannot lose any", node.name);
    const Shape& input = graph.shape(node.input());
    score = {node.input(),
             input == graph.shape(score.value) ? score.offset : channel * input.area()};
  }
}

/// `entry` gives a row's score for a class. Many rows come from the same channels.
void add_makers(const Graph& graph, int rows, int classes,
                const std::function<Entry(int, int)>& entry, std::vector<ClassChannels>& makers) {
  std::set<std::pair<int, int>> seen;
  for (int row = 0; row < rows; ++row) {
    const auto [first, is_new] = seen.insert(maker_of(graph, entry(row, 0)));
    if (!is_new) continue;
    ClassChannels& maker = makers.emplace_back(ClassChannels{first->first, {}});
    for (int label = 0; label < classes; ++label) {
      const auto [layer, channel] = maker_of(graph, entry(row, label));
      if (layer != maker.layer) refuse("classes: its scores come from several layers");
      maker.channels.push_back(channel);
    }
  }
}

std::vector<ClassChannels> class_channels_of(const Graph& graph) {
  std::vector<ClassChannels> makers;
  const Answers answers = answers_of(graph);
  if (const Answer* detections = answers.with(&Traits::has_anchors)) {
    const Head head = *head_in(graph.detection_layout, graph, detections->values);
    for (const Anchors& level : head.levels) {
      const Columns& scores = level.scores;
      if (scores.table.origin(scores.first) == OutputTable::Origin::softmax)
        refuse(
            "classes: its classes share a softmax, so those that stay would get the scores of the "
            "others");
      add_makers(
          graph, scores.table.rows, scores.count,
          [&](int row, int label) {
            return Entry{scores.table.value, scores.table.at(row, scores.first + label)};
          },
          makers);
    }
    return makers;
  }
  if (answers.classes < 0 && answers.all.size() > 1)
    refuse("classes: it has several outputs, and none is known to be the classes': set 'outputs'");
  const ValueId scores = answers.classes >= 0 ? answers.classes : answers.values.front();
  const Shape& shape = graph.shape(scores);
  add_makers(
      graph, 1, shape.c, [&](int, int label) { return Entry{scores, label * shape.area()}; },
      makers);
  return makers;
}

/// The classes that stay move into the first classes' channels, and the other classes' channels go.
/// Returns those that remain.
std::vector<int> cut_layer(Graph& graph, int index, const std::vector<ClassChannels>& makers,
                           const std::vector<int>& kept) {
  Node& node = graph.nodes[index];
  std::vector<int> sources = first_indices(graph.shape(node.output()).c);
  std::vector<int> remaining = sources;
  for (const auto& [layer, channels] : makers) {
    for (size_t label = 0; layer == index && label < channels.size(); ++label)
      sources[channels[label]] = label < kept.size() ? channels[kept[label]] : -1;
  }
  std::erase_if(remaining, [&](int channel) { return sources[channel] < 0; });
  std::erase(sources, -1);
  const Shape& input = graph.shape(node.input());
  const bool is_as_read = node.op == node.source_op;
  definition_of(node.op).narrow(node, {input, first_indices(input.c), sources});
  if (is_as_read) node.source_op = node.op;
  infer_node_shapes(graph, node);
  return remaining;
}

Graph with_only(const std::vector<int>& kept, const std::vector<ClassChannels>& makers,
                const Graph& graph) {
  Graph result = graph;
  AnchorTracker tracker(graph, result);
  std::set<ValueId> changed;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const bool follows =
        std::ranges::any_of(node.inputs, [&](ValueId value) { return changed.contains(value); });
    if (follows && !node.parameters.empty())
      refuse("classes: layer '{}' reads the scores of them all", node.name);
    if (follows && !is_runnable(graph, node)) {
      if (const std::string tie = tracker.tie_in_tail(node); !tie.empty())
        refuse(
            "classes: layer '{}' is tied to their number: {}. Export the model without its last "
            "steps, such as an NMS",
            node.name, tie);
      continue;
    }
    if (follows) {
      naming(fmt::format("classes: layer '{}'", node.name), [&] { tracker.adapt_to_cut(index); });
    } else if (std::ranges::count(makers, index, &ClassChannels::layer) > 0) {
      tracker.keep_channels(node.output(), cut_layer(result, index, makers, kept));
    } else {
      continue;
    }
    const bool sheds_scores = (node.is<Slice>() || node.is<Reduce>()) &&
                              result.shape(node.output()) == graph.shape(node.output());
    if (!sheds_scores) changed.insert(node.output());
  }
  tracker.adapt_forms();
  return result;
}

}  // namespace

void cut_classes(Model::Contents& model) {
  Graph& graph = model.graph;
  const std::vector<ClassChannels> makers = class_channels_of(graph);
  const ClassCut cut =
      ClassCut::of(model.source.classes, static_cast<int>(makers.front().channels.size()),
                   class_names_of(graph));
  if (cut.kept.size() == 1 && class_count(graph) > 0 && answers_of(graph).any(&Traits::is_softened))
    refuse("classes: a classifier needs at least two to choose between");
  graph = with_only(cut.kept, makers, graph);
  std::vector<std::string> names;
  names.reserve(cut.kept.size());
  for (const int label : cut.kept)
    names.push_back(cut.names.empty() ? std::to_string(label) : cut.names[label]);
  if (graph.metadata.contains("names")) set_class_names(graph, names);
  if (graph.opset > 0) {
    // Later surgery counts channels from the file's, so the cut model becomes the file.
    graph =
        read_onnx(Model(model).to_onnx(), graph.shape(graph.inputs.front()), graph.fed > 1)->graph;
  }
  model.cut = cut;
}

}  // namespace prune
