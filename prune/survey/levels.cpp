#include "prune/survey/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"
#include "prune/surgery/equalise.h"
#include "prune/survey/gradients.h"
#include "reconstruct/ranges.h"

namespace prune {
namespace {

PositionSampler sampler_of(const Calibration& calibration, const Graph& graph, ValueId value) {
  return {Random(calibration.context.seed).fork("levels").fork(value), graph.shape(value), 256};
}

void equalise_all(const Calibration& calibration, Graph& graph, const std::vector<int>& layers) {
  const std::vector<Junction> junctions = junctions_of(graph, layers);
  if (junctions.empty()) return;
  std::vector<ValueId> values;
  std::vector<std::vector<float>> ranges;
  ranges.reserve(junctions.size());
  for (const Junction& junction : junctions)
    ranges.emplace_back(graph.shape(values.emplace_back(junction.value)).c);
  const ResizedImages inputs = inputs_for(graph, calibration.variants);
  Activations activations(*calibration.context.device, inputs, calibration.own_images(),
                          gradient_batch(graph), 0);
  activations.begin_pass(graph, values, {});
  Stage stage(calibration.context.log, "Equalise", activations.batches());
  std::vector<float> numbers;
  for (int batch = 0; batch < activations.batches(); ++batch) {
    Program& program = activations.run(batch);
    for (size_t k = 0; k < values.size(); ++k) {
      const Shape& shape = graph.shape(values[k]);
      numbers.resize(activations.images(batch).size() * shape.size());
      program.read(values[k], numbers);
      for (int64_t plane = 0; plane * shape.area() < std::ssize(numbers); ++plane) {
        float largest = ranges[k][plane % shape.c];
        for (const float number : std::span(numbers).subspan(plane * shape.area(), shape.area()))
          largest = std::max(largest, std::abs(number));
        ranges[k][plane % shape.c] = largest;
      }
    }
    stage.advance();
  }
  activations.end_pass();
  for (size_t k = 0; k < junctions.size(); ++k) {
    std::vector<float>& own = ranges[k];
    const std::vector<float> all = calibration.joined(own);
    for (size_t i = 0; i < all.size(); ++i)
      own[i % own.size()] = std::max(own[i % own.size()], all[i]);
    equalise(graph, junctions[k], own);
  }
}

/// A ReLU6 is dropped by a runtime only if the levels end within its bounds.
LevelRange within_bounds(LevelRange range, const Graph& graph, ValueId value) {
  const int index = graph.producer(value);
  const Activation* op = index < 0 ? nullptr : graph.nodes[index].as<Activation>();
  if (op != nullptr && op->zeroes_negatives()) range.high = std::min(range.high, op->ramp.high);
  return range;
}

Quantise levels_over(const LevelRange& range, bool symmetric) {
  constexpr float kLeastScale = 1e-12F;
  if (symmetric) return {std::max(range.high / 127, kLeastScale), 0, true};
  const float scale = std::max((range.high - range.low) / 255, kLeastScale);
  return {scale, static_cast<int>(std::lround(-range.low / scale)), false};
}

LevelSurvey measured_levels(const Calibration& few, Graph graph, const std::vector<int>& layers,
                            bool symmetric, double temperature) {
  IntegerPart part = IntegerParts(graph).of(layers);
  std::vector<ValueId> leaders;
  for (ValueId value = 0; value < std::ssize(part.leaders); ++value) {
    if (part.leaders[value] == value) leaders.push_back(value);
  }
  std::vector<WeightedHistogram> histograms(leaders.size());
  std::array<double, 1> images{};
  for_each_gradient(
      few, graph, leaders, true, temperature, [&](Program& program, std::span<const int> batch) {
        images[0] += static_cast<double>(batch.size());
        for (size_t k = 0; k < leaders.size(); ++k) {
          const std::vector<Position> positions = sampler_of(few, graph, leaders[k]).in(batch);
          histograms[k].add(to_matrix(*program.sample(leaders[k], {}, positions)).values(),
                            to_matrix(*program.sample_gradient(leaders[k], positions)).values());
        }
      });
  few.add_up(images);
  std::vector<Quantise> levels(graph.values.size());
  std::vector<double> errors(graph.values.size());
  for (size_t k = 0; k < leaders.size(); ++k) {
    const ValueId value = leaders[k];
    few.add_up(histograms[k].sums());
    const LevelRange range = within_bounds(histograms[k].best_range(symmetric), graph, value);
    levels[value] = levels_over(range, symmetric);
    // Independent errors e add ½ Σ (g e)² to an image's divergence.
    errors[value] = range.error / 2 / images[0] * static_cast<double>(graph.shape(value).area()) /
                    sampler_of(few, graph, value).per_image();
  }
  return {std::move(graph), layers, std::move(part), std::move(levels), std::move(errors)};
}

/// The few values that cost far more than all the others, and that an int8 layer gives or only such
/// layers read.
std::vector<ValueId> ruinous_values(const LevelSurvey& survey) {
  constexpr int kMost = 4;
  constexpr double kShareOfOthers = 0.5;
  const Graph& graph = survey.graph;
  std::vector<ValueId> values = first_indices(static_cast<int>(survey.errors.size()));
  std::ranges::stable_sort(values, std::greater(),
                           [&](ValueId value) { return survey.errors[value]; });
  // In a small network, any value is much of the whole.
  const double typical = survey.errors[values[survey.layers.size() / 2]];
  double others = std::reduce(survey.errors.begin(), survey.errors.end());
  int count = 0;
  for (int k = 0; k < std::min<int64_t>(kMost, std::ssize(values)); ++k) {
    const double error = survey.errors[values[k]];
    others -= error;
    if (error > kShareOfOthers * others && error > 100 * typical) count = k + 1;
  }
  values.resize(count);
  const auto is_int8 = [&](int node) { return contains(survey.layers, node); };
  std::erase_if(values, [&](ValueId value) {
    return graph.is_output(value) || graph.shape(value).area() == 1 ||
           !(is_int8(graph.producer(value)) ||
             std::ranges::all_of(graph.consumers(value), is_int8));
  });
  return values;
}

}  // namespace

LevelSurvey survey_levels(const Calibration& calibration, Graph graph,
                          const std::vector<int>& layers, bool symmetric, double temperature) {
  constexpr double kMostMacs = 3e11;
  const Calibration few =
      calibration.with_fewer(std::clamp<int64_t>(images_within(kMostMacs, graph), 128, 1000));
  equalise_all(few, graph, layers);
  LevelSurvey first = measured_levels(few, std::move(graph), layers, symmetric, temperature);
  const std::vector<ValueId> ruinous = ruinous_values(first);
  if (ruinous.empty()) return first;
  graph = first.graph;
  std::vector<ValueId> rescaled;
  rescaled.reserve(ruinous.size());
  for (const ValueId value : ruinous) rescaled.push_back(insert_scale(graph, value));
  std::vector<int> moved;
  moved.reserve(layers.size());
  for (const int layer : layers) moved.push_back(graph.producer(first.graph.nodes[layer].output()));
  std::vector<int> sources;
  sources.reserve(ruinous.size());
  for (size_t k = 0; k < ruinous.size(); ++k)
    sources.push_back(
        graph.producer(contains(moved, graph.producer(ruinous[k])) ? ruinous[k] : rescaled[k]));
  equalise_all(few, graph, sources);
  LevelSurvey second = measured_levels(few, std::move(graph), moved, symmetric, temperature);
  // A planner knows only the values that the graph came with.
  for (size_t k = 0; k < ruinous.size(); ++k)
    second.errors[ruinous[k]] += second.errors[rescaled[k]];
  second.errors.resize(first.errors.size());
  return second;
}

}  // namespace prune
