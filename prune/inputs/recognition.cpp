#include "prune/inputs/recognition.h"

#include <algorithm>

#include "prune/calibrate/activations.h"
#include "prune/calibrate/draw.h"
#include "prune/evaluate/evaluate.h"
#include "prune/inputs/images.h"
#include "prune/recipe/names.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// The leaving values of which neither the user nor the graph says what they are.
std::vector<ValueId> undescribed_values(const Graph& graph) {
  std::vector<ValueId> values;
  for (const Answer& answer : answers_of(graph).all) {
    if (answer.is_guessed && graph.values[answer.values.front()].meaning == Meaning::unknown)
      values.push_back(answer.values.front());
  }
  return values;
}

int highest_label(const ImageSource& source) {
  constexpr int kLookedAt = 64;
  int highest = kNoLabel;
  for (int image = 0; image < source.size(); image += source.size() / kLookedAt + 1) {
    try {
      highest = std::max(highest, source.label(image));
    } catch (const InputError&) {
      continue;  // It is reported where it is used.
    }
  }
  return highest;
}

/// `highest` is of the images' labels.
std::vector<Meaning> meanings_by_numbers(const Graph& graph, const std::vector<ValueId>& values,
                                         const ImageSource& source, int highest, Context& context) {
  constexpr int64_t kMostImages = 64;
  constexpr int64_t kMostNumbers = 1 << 22;
  constexpr double kMostMacs = 5e10;
  int64_t size = 0;
  for (const ValueId value : values) size += graph.shape(value).size();
  const auto count = static_cast<int>(std::clamp<int64_t>(
      std::min(kMostNumbers / size,
               static_cast<int64_t>(kMostMacs / static_cast<double>(costs_of(graph).macs() + 1))),
      size > kMostNumbers / 16 ? 2 : 16, kMostImages));
  // The same ones whatever the seed, so that every command takes a model for the same thing.
  Log unheard;
  const std::vector<int> images =
      usable_images(source, Random(0).choose(source.size(), source.size()), count, unheard).indices;
  const ResizedImages inputs = inputs_for(graph, source);
  const Runner run = runner_on(*context.device, graph, values, 1);
  std::vector<std::vector<float>> numbers(values.size());
  for (const int& image : images) {
    const ValueReader read = run(load_images(inputs, {&image, 1}, 1));
    for (size_t k = 0; k < values.size(); ++k) {
      const size_t own = graph.shape(values[k]).size();
      numbers[k].resize(numbers[k].size() + own);
      read(values[k], std::span(numbers[k]).last(own));
    }
  }

  std::vector<Meaning> meanings;
  meanings.reserve(values.size());
  for (size_t k = 0; k < values.size(); ++k) {
    const bool is_labelled = highest != kNoLabel && highest < graph.shape(values[k]).c &&
                             values[k] == graph.outputs.back();
    meanings.push_back(meaning_of({graph, values[k], numbers[k], is_labelled}));
  }
  return meanings;
}

/// Its outputs, and then what the layers that cannot be run read.
std::vector<ValueId> values_with_meaning(const Graph& graph) {
  std::vector<ValueId> values = graph.outputs;
  std::ranges::copy_if(leaving_values(graph), std::back_inserter(values),
                       [&](ValueId value) { return !graph.is_output(value); });
  return values;
}

}  // namespace

Model recognised(const Model& model, const Images& images, const std::optional<Images>& test_images,
                 const Model& feeder, Context& context) {
  const std::vector<ValueId> values = undescribed_values(model->graph);
  if (values.empty() || model->source.format_version == 1) return model;
  Model::Contents known = *model;
  Graph& graph = known.graph;
  const auto is_map = [&](ValueId value) { return graph.shape(value).area() > 1; };
  if (!test_images.value_or(images)->labels.empty() && std::ranges::count_if(values, is_map) == 1 &&
      !answers_of(graph).any(&Traits::is_drawn)) {
    graph.values[*std::ranges::find_if(values, is_map)].meaning = Meaning::masks;
    return recognised(Model(std::move(known)), images, test_images, feeder, context);
  }
  const auto source = as_bare_inputs(images, feeder, context);
  const int highest = std::max(
      highest_label(*source),
      test_images ? highest_label(*as_bare_inputs(*test_images, feeder, context)) : kNoLabel);
  const std::vector<Meaning> meanings =
      context.agreed([&] { return meanings_by_numbers(graph, values, *source, highest, context); });
  for (size_t k = 0; k < values.size(); ++k) {
    Value& value = graph.values[values[k]];
    value.meaning = meanings[k];
    value.meaning_is_guessed = true;
    if (value.meaning != Meaning::values && value.meaning != Meaning::scores)
      context.log.note(fmt::format("'{}' is taken for {}. If it is not that, set 'outputs'.",
                                   value.outer_name(),
                                   kMeaningNames[static_cast<int>(value.meaning)]));
  }
  return Model(std::move(known));
}

Model with_meanings_of(const Graph& other, const Model& model) {
  const std::vector<ValueId> from = values_with_meaning(other);
  const std::vector<ValueId> to = values_with_meaning(model->graph);
  if (from.size() != to.size()) return model;
  Model::Contents known = *model;
  known.graph.detection_layout = other.detection_layout;
  known.graph.has_first_defaults = other.has_first_defaults;
  for (size_t k = 0; k < from.size(); ++k) {
    known.graph.values[to[k]].meaning = other.values[from[k]].meaning;
    known.graph.values[to[k]].meaning_is_guessed = other.values[from[k]].meaning_is_guessed;
  }
  return Model(std::move(known));
}

}  // namespace prune
