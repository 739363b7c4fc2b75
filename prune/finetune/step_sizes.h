#pragma once
// How far, and in which directions, each parameter of a student steps.

#include <map>

#include "runtime/device.h"
#include "runtime/images.h"

namespace prune {

/// Folding and splitting leave each tensor at an arbitrary scale. Adam's steps all have one size,
/// so this sets each tensor's rate by the size of its values.
Graph with_relative_rates(Graph graph);

/// Biases and scales are too few to learn a batch's noise, so they do best at one rate, whichever
/// `rate` the weights need. They get that, but no more than ten times the weights'.
Graph with_vector_rates(Graph graph, double rate);

struct StepSizes {
  Graph student;  ///< With its rate factors.
  std::map<int, Whitening> whitenings{};
};

/// Measures each layer on `images`. It steps further, the more rows a batch gives it for each of
/// its inputs, and the larger the error of the next feature. `errors` are FeatureLoss::errors.
StepSizes measured_step_sizes(const Graph& student, const std::map<ValueId, double>& errors,
                              const ImageSource& source, const std::vector<int>& images, int batch,
                              Device& device);

}  // namespace prune
