#include "prune/calibrate/answers.h"

#include <algorithm>
#include <cmath>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

std::vector<float> softened(std::span<const float> scores, double temperature) {
  std::vector<float> result(scores.begin(), scores.end());
  for (float& score : result) score /= static_cast<float>(temperature);
  return result;
}

double log_sum_exp(std::span<const float> scores, size_t first, size_t step) {
  double peak = scores[first];
  for (size_t i = first; i < scores.size(); i += step) peak = std::max<double>(peak, scores[i]);
  double sum = 0;
  for (size_t i = first; i < scores.size(); i += step) sum += std::exp(scores[i] - peak);
  return peak + std::log(sum);
}

bool leaves_runnable_part(const Graph& graph, const Node& node) {
  const std::vector<int> readers = graph.consumers(node.output());
  return is_runnable(graph, node) &&
         (graph.is_output(node.output()) || std::any_of(readers.begin(), readers.end(), [&](int i) {
            return !is_runnable(graph, graph.nodes[i]);
          }));
}

}  // namespace

Answers answers_of(const Graph& graph) {
  Answers answers;
  for (const Node& node : graph.nodes) {
    if (!leaves_runnable_part(graph, node)) continue;
    const Value& output = graph.values[node.output()];
    const bool closes = node.is<Softmax>() && graph.is_output(node.output());
    const bool scored = output.shape.c > 1 && (output.meaning == Meaning::scores ||
                                               (closes && output.meaning == Meaning::unknown));
    const ValueId value = scored && closes ? node.input() : node.output();
    if (!contains(answers.values, value)) answers.values.push_back(value);
    if (scored && !answers.are_scores(value)) answers.scores.push_back(value);
  }
  if (answers.values.empty()) require_runnable(graph, graph.nodes.front());

  // The order must not depend on where a file puts its softmaxes, or whether it has them.
  std::sort(answers.values.begin(), answers.values.end(),
            [&](ValueId a, ValueId b) { return graph.producer(a) < graph.producer(b); });

  // Exported classifiers seldom have their softmax.
  const ValueId last = graph.outputs.back();
  answers.guessed = answers.scores.empty() && contains(answers.values, last) &&
                    graph.values[last].meaning == Meaning::unknown && graph.shape(last).c > 1 &&
                    graph.shape(last).area() == 1;
  if (answers.guessed) answers.scores = {last};
  for (const ValueId value : answers.scores) {
    if (graph.shape(value).area() == 1 && answers.classes != graph.scores())
      answers.classes = value;
  }
  return answers;
}

std::vector<float> softmax(std::span<const float> raw_scores, int64_t positions,
                           double temperature) {
  const std::vector<float> scores = softened(raw_scores, temperature);
  std::vector<float> shares(scores.size());
  for (int64_t at = 0; at < positions; ++at) {
    const double total = log_sum_exp(scores, at, positions);
    for (size_t i = at; i < scores.size(); i += positions)
      shares[i] = static_cast<float>(std::exp(scores[i] - total));
  }
  return shares;
}

double kl_divergence(std::span<const float> from, std::span<const float> to, int64_t positions) {
  double sum = 0;
  for (int64_t at = 0; at < positions; ++at) {
    const double from_total = log_sum_exp(from, at, positions);
    const double to_total = log_sum_exp(to, at, positions);
    for (size_t i = at; i < from.size(); i += positions)
      sum += std::exp(from[i] - from_total) * (from[i] - from_total - (to[i] - to_total));
  }
  return std::max(sum, 0.0) / static_cast<double>(positions);
}

double cross_entropy(std::span<const float> scores, int label, double weight,
                     std::span<float> gradient) {
  const double total = log_sum_exp(scores, 0, 1);
  for (int c = 0; c < std::ssize(scores); ++c)
    gradient[c] +=
        static_cast<float>(weight * (std::exp(scores[c] - total) - (c == label ? 1 : 0)));
  return weight * (total - scores[label]);
}

double soft_divergence(std::span<const float> from, std::span<const float> to, int64_t positions,
                       double temperature, double weight, std::span<float> gradient) {
  const std::vector<float> p = softened(from, temperature);
  const std::vector<float> q = softened(to, temperature);
  const std::vector<float> wanted = softmax(p, positions);
  const std::vector<float> given = softmax(q, positions);
  for (size_t i = 0; i < p.size(); ++i)
    gradient[i] += static_cast<float>(weight * temperature * (given[i] - wanted[i]) /
                                      static_cast<double>(positions));
  return weight * temperature * temperature * kl_divergence(p, q, positions);
}

double relative_distance(std::span<const float> wanted, std::span<const float> given, double weight,
                         std::span<float> gradient) {
  OutputError error;
  error.add(wanted, given);
  const double factor = 2 * weight / (error.size > 0 ? error.size : 1);
  for (size_t i = 0; i < wanted.size(); ++i)
    gradient[i] += static_cast<float>(factor * (given[i] - wanted[i]));
  return weight * error.relative();
}

void OutputError::add(std::span<const float> expected, std::span<const float> actual) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const double value = expected[i];
    error += (value - actual[i]) * (value - actual[i]);
    size += value * value;
    peak = std::max(peak, std::abs(value));
  }
  count += std::ssize(expected);
}

double OutputError::psnr() const {
  return 10 * std::log10(peak * peak * static_cast<double>(count) / error);
}

}  // namespace prune
