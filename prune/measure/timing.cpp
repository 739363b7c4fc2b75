#include "prune/measure/timing.h"

namespace prune {
namespace {

bool is_open(const AlgorithmTiming& algorithm, Limit limit, Direction direction) {
  return algorithm.direction == direction && algorithm.usable() &&
         (limit == Limit::lifted || !algorithm.over_limit);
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

}  // namespace prune
