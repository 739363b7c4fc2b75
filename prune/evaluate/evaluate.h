#pragma once

#include <optional>

#include "prune/context/context.h"
#include "prune/evaluate/output_kind.h"
#include "runtime/images.h"

namespace prune {

/// Runs the networks side by side. Each after the first is also compared with the first, and one
/// that takes another size gets the images resized. If
/// `last_outputs` is given, it receives the last network's final output for every image.
std::vector<Quality> evaluate(const std::vector<const Graph*>& networks, const ImageSource& source,
                              const std::vector<int>& images, int batch, Context& context,
                              std::vector<float>* last_outputs = nullptr);

/// What a network whose answer is pictured sees in each image.
std::vector<Reading> readings_of(const Graph& graph, const ImageSource& source,
                                 const std::vector<int>& images, Device& device);

/// 0 for a network that is no classifier.
int class_count(const Graph& graph);

/// Refuses a label beyond a classifier's classes. `evaluate` ignores all labels if one is.
void require_known_labels(const Graph& graph, const ImageSource& source,
                          const std::vector<int>& images);

/// Whether a classifier or a detector does no better than guessing would.
bool is_near_chance(const Graph& graph, const Quality& quality);
void warn_if_near_chance(const Graph& graph, const Quality& quality, Log& log);

}  // namespace prune
