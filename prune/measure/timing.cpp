#include "prune/measure/timing.h"

#include <algorithm>

namespace prune {
namespace {

bool is_open(const AlgorithmTiming& algorithm, Limit limit, Direction direction) {
  return algorithm.direction == direction && algorithm.usable() &&
         (limit == Limit::lifted || !algorithm.over_limit);
}

void scale(Summary& ms, double factor) {
  for (double* value : {&ms.median, &ms.mean, &ms.q1, &ms.q3, &ms.p99, &ms.low, &ms.high})
    *value *= factor;
}

}  // namespace

const AlgorithmTiming* LayerTiming::find(const std::string& algorithm, Direction direction) const {
  for (const AlgorithmTiming& other : algorithms) {
    if (other.name == algorithm && other.direction == direction) return &other;
  }
  return nullptr;
}

const AlgorithmTiming* LayerTiming::heuristic(Limit limit, Direction direction) const {
  for (const AlgorithmTiming& algorithm : algorithms) {
    if (is_open(algorithm, limit, direction)) return &algorithm;
  }
  return nullptr;
}

const AlgorithmTiming* LayerTiming::fastest(Limit limit, Direction direction) const {
  const AlgorithmTiming* best = nullptr;
  for (const AlgorithmTiming& algorithm : algorithms) {
    if (is_open(algorithm, limit, direction) && algorithm.timed() &&
        (best == nullptr || algorithm.ms.median < best->ms.median))
      best = &algorithm;
  }
  return best;
}

const Experiment* LayerTiming::experiment(const std::string& kind) const {
  for (const Experiment& other : experiments) {
    if (other.kind == kind) return &other;
  }
  return nullptr;
}

Summary LayerTiming::ms() const {
  const AlgorithmTiming* algorithm = find(chosen);
  return algorithm != nullptr ? algorithm->ms : Summary{};
}

double NetworkTiming::layer_sum_ms() const {
  double sum = 0;
  for (const LayerTiming& layer : layers) sum += layer.ms().median;
  return sum;
}

void cancel_drift_of_layers(std::vector<NetworkTiming>& timings) {
  double then_ms = 0;
  double later_ms = 0;
  for (const NetworkTiming& timing : timings) {
    if (timing.layers_share.count == 0) continue;
    // Alone they can take longer, where the whole overlaps or fuses them.
    then_ms += std::min(timing.layers_share.median, 1.0) * timing.forward.summary.median;
    later_ms += timing.layer_sum_ms();
  }
  if (later_ms <= 0) return;
  for (NetworkTiming& timing : timings) {
    for (LayerTiming& layer : timing.layers) {
      for (AlgorithmTiming& algorithm : layer.algorithms) scale(algorithm.ms, then_ms / later_ms);
      for (Experiment& other : layer.experiments) scale(other.ms, then_ms / later_ms);
    }
  }
}

}  // namespace prune
