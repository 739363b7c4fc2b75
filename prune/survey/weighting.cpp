#include "prune/survey/weighting.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"
#include "prune/evaluate/scores.h"
#include "prune/survey/gradients.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

class GradientSums {
 public:
  GradientSums(const Calibration& calibration, const Graph& graph, const Node& node)
      : output_(node.output()),
        shape_(graph.shape(output_)),
        positions_(positions_of(graph, node).area()),
        sampler_(Random(calibration.context.seed).fork("gradients").fork(node.name), shape_,
                 gradient_positions(calibration)) {
    // A metric is on the channels, and a deconvolution is fitted by channel and tap.
    if (shape_.c <= kMaxMetricWidth && !node.is<Deconvolution>())
      gram_ = calibration.make_gram(shape_.c, 0, sampler_.per_image());
  }

  void add(Program& program, std::span<const int> images) {
    const auto rows = program.sample_gradient(output_, sampler_.in(images));
    if (gram_) return gram_->add(*rows, {});
    squares_[0] += to_matrix(*rows).squared_norm();
    squares_[1] += rows->count();
  }

  /// An error e at every position adds ½ e F eᵀ to the divergence at each.
  Weighting finish(const Calibration& calibration, const Node& node) {
    const double positions = static_cast<double>(positions_) / 2;
    if (!gram_) {
      calibration.add_up(squares_);
      return {{}, positions * squares_[0] / squares_[1] / shape_.c};
    }
    Matrix fisher = calibration.moments_of(*gram_, node).xx;
    const double mean = fisher.trace() / shape_.c;
    if (!(mean > 0)) return {};
    fisher.scale(1 / mean);
    return {Metric(std::move(fisher)), positions * mean};
  }

 private:
  ValueId output_;
  Shape shape_;
  int64_t positions_;
  PositionSampler sampler_;
  std::unique_ptr<Gram> gram_;
  std::array<double, 2> squares_{};  ///< Their sum, and the rows.
};

}  // namespace

double softening_temperature(const Calibration& calibration, const Graph& graph) {
  constexpr double kLeastDoubt = 0.15;  // The mean of 1 - Σp², which is the Fisher matrix's trace.
  constexpr double kHottest = 4;
  const Answers answers = answers_of(graph);
  const Answer* scores = nullptr;
  for (const Answer& answer : answers.all) {
    if (answer.kind->traits().is_softened && (scores == nullptr || scores != answers.classifying()))
      scores = &answer;
  }
  if (scores == nullptr) return 1;
  const ValueId head = scores->values.front();
  const Shape& shape = graph.shape(head);
  Activations activations(*calibration.context.device, calibration.source, calibration.held_out,
                          calibration_batch(graph, *calibration.context.device), 0);
  activations.begin_pass(graph, {head}, {});
  std::map<double, double> doubts;
  for (int batch = 0; batch < activations.batches(); ++batch) {
    std::vector<float> numbers(activations.images(batch).size() * shape.size());
    activations.run(batch).read(head, numbers);
    for (double temperature = 1; temperature < kHottest; temperature += 0.25) {
      for (size_t at = 0; at < numbers.size(); at += shape.size()) {
        for (const double p :
             softmax(std::span(numbers).subspan(at, shape.size()), shape.area(), temperature))
          doubts[temperature] += p * (1 - p);
      }
    }
  }
  for (const auto& [temperature, doubt] : doubts) {
    if (doubt >= kLeastDoubt * static_cast<double>(calibration.held_out.size() * shape.area()))
      return temperature;
  }
  return kHottest;
}

std::vector<Weighting> measure_weightings(const Calibration& calibration, const Graph& graph,
                                          const std::vector<int>& nodes, double temperature) {
  std::vector<Weighting> weightings(graph.nodes.size());
  if (nodes.empty()) return weightings;
  std::vector<ValueId> outputs;
  std::vector<GradientSums> sums;
  for (const int index : nodes) {
    outputs.push_back(graph.nodes[index].output());
    sums.emplace_back(calibration, graph, graph.nodes[index]);
  }
  for_each_gradient(calibration, graph, outputs, false, temperature,
                    [&](Program& program, std::span<const int> images) {
                      for (GradientSums& layer : sums) layer.add(program, images);
                    });
  for (size_t i = 0; i < nodes.size(); ++i)
    weightings[nodes[i]] = sums[i].finish(calibration, graph.nodes[nodes[i]]);
  return weightings;
}

}  // namespace prune
