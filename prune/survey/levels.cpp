#include "prune/survey/levels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"
#include "prune/surgery/attention.h"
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
                          gradient_batch(graph, *calibration.context.device), 0);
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
          largest = std::max(largest, std::abs(std::max(number, junctions[k].floor)));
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

Quantise levels_over(const LevelRange& range, const Rounding& rounding) {
  constexpr float kLeastScale = 1e-12F;
  if (rounding.symmetric) return {std::max(range.high / 127, kLeastScale), 0, true};
  const float scale = std::max((range.high - range.low) / 255, kLeastScale);
  const auto zero_point = static_cast<int>(std::lround(-range.low / scale));
  // Signed levels around zero are taken for TensorRT's, which come with a bias in floats.
  return rounding.is_signed ? Quantise{scale, zero_point == 128 ? -1 : zero_point - 128, true}
                            : Quantise{scale, zero_point, false};
}

LevelSurvey measured_levels(const Calibration& few, Graph graph, const std::vector<int>& layers,
                            const Rounding& rounding, double temperature) {
  IntegerPart part = rules_of(rounding.placement).place(Wiring(graph), layers);
  std::map<ValueId, WeightedHistogram> histograms;  // By leader.
  for (const ValueId value : part.measured) histograms[part.leaders[value]];
  std::array<double, 1> images{};
  for_each_gradient(
      few, graph, part.measured, true, temperature,
      [&](Program& program, std::span<const int> batch) {
        images[0] += static_cast<double>(batch.size());
        for (const ValueId value : part.measured) {
          const PositionSampler sampler = sampler_of(few, graph, value);
          const std::vector<Position> positions = sampler.in(batch);
          histograms.at(part.leaders[value])
              .add(to_matrix(*program.sample(value, {}, positions)).values(),
                   to_matrix(*program.sample_gradient(value, positions)).values(),
                   static_cast<double>(graph.shape(value).area()) / sampler.per_image());
        }
      });
  few.add_up(images);

  std::vector<Quantise> levels(graph.values.size());
  std::vector<double> errors(graph.values.size());
  for (auto& [value, histogram] : histograms) {
    few.add_up(histogram.sums());
    Rounding own_rounding = rounding;
    own_rounding.symmetric |= contains(part.symmetric, value);
    const bool is_alone = std::ranges::count_if(part.measured, [&, own = value](ValueId other) {
                            return part.leaders[other] == own;
                          }) == 1;
    LevelRange range = histogram.best_range(own_rounding.symmetric, is_transformer(graph));
    if (is_alone) range = within_bounds(range, graph, value);
    levels[value] = levels_over(range, own_rounding);
    // Independent errors e add ½ Σ (g e)² to an image's divergence.
    errors[value] = range.error / 2 / images[0];
  }
  return {std::move(graph), layers, std::move(part), std::move(levels), std::move(errors)};
}

/// The nodes whose channels may be scaled freely: the layers, and what normalises their inputs.
/// Scales are put behind the other activations to be such nodes too, unless that would take one out
/// of integers.
std::vector<int> scalable_nodes(Graph& graph, std::vector<int>& layers,
                                const PlacementRules& rules) {
  const IntegerPart part = rules.place(Wiring(graph), layers);
  std::set<ValueId> in_integers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (part.nodes[index]) in_integers.insert(graph.nodes[index].output());
  }
  std::vector<ValueId> outputs;
  keeping_track_of(graph, layers, [&] {
    for (const ValueId value : part.measured) {
      if (graph.producer(value) < 0) continue;
      const Node& node = graph.nodes[graph.producer(value)];
      const bool is_smooth =
          node.is<Function>() || (node.is<Activation>() && !only_clips(node)) ||
          (node.is<Eltwise>() && node.as<Eltwise>()->kind == Eltwise::Kind::product);
      if (node.is<Norm>() || node.is<Scale>()) {
        outputs.push_back(value);
      } else if ((rules.scales_for_free || !in_integers.contains(value)) && is_smooth &&
                 would_be_junction(graph, value)) {
        outputs.push_back(insert_scale(graph, value));
      }
    }
  });
  std::vector<int> nodes = layers;
  for (const ValueId value : outputs) nodes.push_back(graph.producer(value));
  std::ranges::sort(nodes);
  return nodes;
}

/// The few values that cost far more than all the others.
std::vector<ValueId> ruinous_values(const LevelSurvey& survey) {
  constexpr int kMost = 4;
  constexpr double kShareOfOthers = 0.5;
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
  return values;
}

/// Those of them that a Scale would let be equalised: an int8 layer gives them, or only such layers
/// read them.
std::vector<ValueId> rescuable_values(const LevelSurvey& survey) {
  const Graph& graph = survey.graph;
  std::vector<ValueId> values = ruinous_values(survey);
  const std::vector<Junction> junctions = junctions_of(graph, survey.layers);
  const auto is_equalised = [&](ValueId value) {
    return std::ranges::any_of(junctions, [&](const Junction& junction) {
      return junction.value == value || std::ranges::any_of(junction.readers, [&](int reader) {
               return graph.nodes[reader].input() == value;
             });
    });
  };
  const auto is_int8 = [&](int node) { return contains(survey.layers, node); };
  std::erase_if(values, [&](ValueId value) {
    return graph.is_output(value) || graph.shape(value).area() == 1 || graph.producer(value) < 0 ||
           is_equalised(value) ||
           !(is_int8(graph.producer(value)) ||
             std::ranges::all_of(graph.consumers(value), is_int8));
  });
  return values;
}

/// The outputs of the nearest layers, below `given_values`, on whose account a value is rounded.
void add_layers_around(ValueId value, const LevelSurvey& survey, size_t given_values,
                       std::set<ValueId>& found) {
  const Graph& graph = survey.graph;
  const auto is_layer = [&](int index) {
    return index >= 0 && graph.nodes[index].is_linear() &&
           graph.nodes[index].output() < static_cast<ValueId>(given_values);
  };
  if (is_layer(graph.producer(value))) found.insert(value);
  std::set<ValueId> reached{value};
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (std::ranges::any_of(node.inputs, [&](ValueId input) { return reached.contains(input); }))
      (is_layer(index) ? found : reached).insert(node.output());
  }
}

}  // namespace

LevelSurvey survey_levels(const Calibration& calibration, Graph graph, std::vector<int> layers,
                          const Rounding& rounding, double temperature) {
  constexpr double kMostMacs = 3e11;
  const Calibration few =
      calibration.with_fewer(std::clamp<int64_t>(images_within(kMostMacs, graph), 128, 1000));

  const size_t given_values = graph.values.size();
  const PlacementRules& rules = rules_of(rounding.placement);
  rules.respell(graph, layers);
  const std::vector<int> scalable = scalable_nodes(graph, layers, rules);
  equalise_all(few, graph, scalable);
  LevelSurvey survey = measured_levels(few, std::move(graph), layers, rounding, temperature);
  if (const std::vector<ValueId> ruinous =
          rules.scales_for_free ? std::vector<ValueId>() : rescuable_values(survey);
      !ruinous.empty()) {
    graph = std::move(survey.graph);
    std::vector<int> sources;
    keeping_track_of(graph, layers, [&] {
      for (const ValueId value : ruinous) {
        const ValueId rescaled = insert_scale(graph, value);
        sources.push_back(contains(layers, value) ? value : rescaled);
      }
    });
    for (int& source : sources) source = graph.producer(source);
    equalise_all(few, graph, sources);
    survey = measured_levels(few, std::move(graph), layers, rounding, temperature);
  }

  std::set<ValueId> ruinous_layers;
  for (ValueId value : ruinous_values(survey)) {
    // A Scale of ours stands between a layer and the rounding of its output.
    const int index = survey.graph.producer(value);
    if (index >= 0 && survey.graph.nodes[index].is<Scale>())
      value = survey.graph.nodes[index].input();
    add_layers_around(value, survey, given_values, ruinous_layers);
  }
  survey.ruinous_layers.assign(ruinous_layers.begin(), ruinous_layers.end());
  // A planner knows only the values that the graph came with.
  for (const Node& node : survey.graph.nodes | std::views::reverse) {
    if (node.output() >= static_cast<ValueId>(given_values))
      survey.errors[node.input()] += survey.errors[node.output()];
  }
  survey.errors.resize(given_values);
  return survey;
}

}  // namespace prune
