#pragma once

#include <optional>

#include "prune/setup/context.h"
#include "runtime/images.h"

namespace prune {

/// Shares are in percent. What does not apply, for want of labels or a baseline, is absent.
struct Accuracy {
  int images = 0;
  int labelled = 0;
  std::optional<double> top1;
  std::optional<double> top5;
  std::optional<double> agreement;
  std::optional<double> kl;
  std::optional<double> output_error;  ///< Relative and squared, of outputs that are no scores.
  std::optional<double> psnr;
};

/// Runs the networks side by side. Each after the first is also compared with the first. If
/// `last_outputs` is given, it receives the last network's final output for every image.
std::vector<Accuracy> evaluate(const std::vector<const Graph*>& networks, const ImageSource& source,
                               const std::vector<int>& images, int batch, Context& context,
                               std::vector<float>* last_outputs = nullptr);

/// 0 for a network that is no classifier.
int class_count(const Graph& graph);

/// Refuses a label beyond a classifier's classes. `evaluate` ignores all labels if one is.
void require_known_labels(const Graph& graph, const ImageSource& source,
                          const std::vector<int>& images);

/// Whether a classifier does no better than guessing would.
bool is_near_chance(const Graph& graph, const Accuracy& accuracy);
void warn_if_near_chance(const Graph& graph, const Accuracy& accuracy, Console& console);

}  // namespace prune
