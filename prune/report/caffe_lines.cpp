#include "prune/report/caffe_lines.h"

#include <fmt/core.h>

#include "prune/report/console.h"

namespace prune {

std::string caffe_time_lines(const NetworkTiming& timing) {
  const bool backward = timing.backward.summary.count > 0;
  std::string text = "Average time per layer: \n";
  for (const LayerTiming& layer : timing.layers) {
    if (!layer.not_run.empty()) continue;
    text += fmt::format("{:>10}\tforward: {:g} ms.\n", printable(layer.name), layer.ms().mean);
    double backward_ms = 0;
    for (const Direction direction : {Direction::backward_data, Direction::backward_filter}) {
      const AlgorithmTiming* first = layer.heuristic(Limit::obeyed, direction);
      if (first != nullptr) backward_ms += first->ms.mean;
    }
    if (backward)
      text += fmt::format("{:>10}\tbackward: {:g} ms.\n", printable(layer.name), backward_ms);
  }
  const double both = timing.forward.summary.mean + timing.backward.summary.mean;
  text += fmt::format("Average Forward pass: {:g} ms.\n", timing.forward.summary.mean);
  if (backward)
    text += fmt::format("Average Backward pass: {:g} ms.\nAverage Forward-Backward: {:g} ms.\n",
                        timing.backward.summary.mean, both);
  return text + fmt::format("Total Time: {:g} ms.\n", both * timing.forward.summary.count);
}

}  // namespace prune
