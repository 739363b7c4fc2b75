#pragma once

#include <vector>

#include "prune/context/context.h"
#include "prune/evaluate/answers.h"
#include "prune/outcome.h"
#include "runtime/images.h"

namespace prune {

/// Runs a network on some images, one after another. What it returns serves until the next call.
using Runner = std::function<ValueReader(std::span<const float> images)>;

/// In our own runtime, for at most `batch` images at a time. It refers to `graph`.
Runner runner_on(Device& device, const Graph& graph, const std::vector<ValueId>& values, int batch);

struct Network {
  Network(const Graph* network, Runner own_runner = {})
      : graph(network), runner(std::move(own_runner)) {}

  const Graph* graph;
  Runner runner;  ///< Gives the values of its answers. With none, the context's device does.
};

/// Runs the networks side by side. Each after the first is also compared with the first, and one
/// that takes another size gets the images resized. If `last_outputs` is given, it receives the
/// last network's final output for every image.
std::vector<Quality> evaluate(const std::vector<Network>& networks, const ImageSource& source,
                              const std::vector<int>& images, int batch, Context& context,
                              std::vector<float>* last_outputs = nullptr);

/// What the first answer with this trait sees in each image.
std::vector<Reading> readings_of(const Graph& graph, bool Traits::* trait,
                                 const ImageSource& source, const std::vector<int>& images,
                                 Device& device);

/// 0 for a network that is no classifier.
int class_count(const Graph& graph);

/// kNoLabel if the network knows them all, or is no classifier.
int unknown_label(const Graph& graph, const ImageSource& source, const std::vector<int>& images);

/// Refuses a label beyond a classifier's classes. `evaluate` ignores all labels if one is.
void require_known_labels(const Graph& graph, const ImageSource& source,
                          const std::vector<int>& images);

}  // namespace prune
