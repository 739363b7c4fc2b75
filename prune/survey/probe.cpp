#include "prune/survey/probe.h"

#include <algorithm>
#include <cmath>

#include "prune/surgery/resize.h"

namespace prune {

std::vector<int> probed_images(const Calibration& calibration, int64_t count) {
  std::vector<int> images = calibration.held_out;
  images.insert(images.end(), calibration.fitted.begin(), calibration.fitted.end());
  images.resize(std::min(count, std::ssize(images)));
  return images;
}

Probe::Probe(const Calibration& calibration, const Graph& original, const std::vector<int>& images,
             double temperature, int64_t cache_bytes)
    : original_(original),
      temperature_(temperature),
      answers_(answers_of(original)),
      activations_(
          *calibration.context.device, calibration.variants, images,
          even_batch(calibration_batch(original, *calibration.context.device), std::ssize(images)),
          cache_bytes),
      expected_(run(original, 0)) {}

std::vector<std::vector<float>> Probe::run(const Graph& graph, int first_change) {
  if (first_change < std::exchange(cached_at_, first_change)) activations_.forget();
  activations_.begin_pass(graph, answers_.values, cut_before(original_, first_change));
  std::vector<std::vector<float>> answers(answers_.all.size());
  for (int batch = 0; batch < activations_.batches(); ++batch) {
    Program& program = activations_.run(batch);
    for (size_t i = 0; i < answers.size(); ++i) {
      const std::vector<float> values =
          read_answer(program, graph, answers_.all[i], activations_.images(batch).size());
      answers[i].insert(answers[i].end(), values.begin(), values.end());
    }
  }
  activations_.end_pass();
  return answers;
}

double Probe::divergence(const Graph& changed, int first_change) {
  return divergence_of(run(changed, first_change));
}

double Probe::divergence_before_refit(const Graph& changed) {
  const std::vector<std::vector<float>> actual = run(changed, 0);
  if (std::none_of(original_.nodes.begin() + head_of(original_), original_.nodes.end(),
                   [&](const Node& node) { return is_refittable(original_, node); }))
    return divergence_of(actual);
  double least = INFINITY;
  for (int step = 8; step <= 24; ++step) {
    std::vector<std::vector<float>> scaled = actual;
    for (std::vector<float>& answer : scaled) {
      for (float& value : answer) value *= static_cast<float>(step) / 20;
    }
    least = std::min(least, divergence_of(scaled));
  }
  return least;
}

double Probe::divergence_of(const std::vector<std::vector<float>>& actual) const {
  double sum = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Answer& answer = answers_.all[i];
    const auto alike = std::ranges::count(answers_.all, answer.kind, &Answer::kind);
    sum += answer.kind->divergence({expected_[i], actual[i], answer.shape}, temperature_,
                                   static_cast<int>(alike));
  }
  return sum;
}

}  // namespace prune
