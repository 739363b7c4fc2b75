#include "prune/evaluate/scores.h"

#include <algorithm>
#include <cmath>

#include "prune/evaluate/output_kind.h"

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

class ScoresTally final : public Tally {
 public:
  void add(const Tested& image) override {
    if (image.wanted.empty()) return;
    const double kl = kl_divergence(image.wanted, image.given, image.shape.area());
    sum_ += kl;
    squares_ += kl * kl;
    ++count_;
  }

  void report(Quality& quality) const override {
    if (count_ == 0) return;
    quality.divergence += sum_ / quality.images;
    quality.kl = sum_ / quality.images;
    quality.kl_margin =
        kZ95 * std::sqrt(std::max(squares_ - sum_ * sum_ / count_, 0.0)) / quality.images;
  }

 private:
  double sum_ = 0;
  double squares_ = 0;
  int count_ = 0;
};

/// Class scores, at one position or at each. They are compared by KL divergence after a softmax.
class Scores final : public OutputKind {
 public:
  std::string name() const override { return "scores"; }

  double divergence(const Compared& images, double temperature, int) const override {
    return mean_loss(*this, images, temperature);
  }

  /// The divergence with both sets of scores divided by the temperature T, times T².
  double loss(const Compared& image, double temperature, double weight,
              std::span<float> gradient) const override {
    const int64_t positions = image.shape.area();
    const std::vector<float> p = softened(image.wanted, temperature);
    const std::vector<float> q = softened(image.given, temperature);
    const std::vector<float> wanted = softmax(p, positions);
    const std::vector<float> given = softmax(q, positions);
    for (size_t i = 0; i < p.size(); ++i)
      gradient[i] += static_cast<float>(weight * temperature * (given[i] - wanted[i]) /
                                        static_cast<double>(positions));
    return weight * temperature * temperature * kl_divergence(p, q, positions);
  }

  /// For probabilities p and white z it is √p z - p Σ√p z, whose covariance is diag(p) - p pᵀ.
  void draw_direction(std::span<float> answer, const Shape& shape, double temperature,
                      Random random) const override {
    const int64_t positions = shape.area();
    const std::vector<float> p = softmax(answer, positions, temperature);
    for (int64_t at = 0; at < positions; ++at) {
      float sum = 0;
      for (size_t i = at; i < p.size(); i += positions)
        sum += answer[i] = std::sqrt(p[i] / static_cast<float>(positions)) * random.sign();
      for (size_t i = at; i < p.size(); i += positions) answer[i] -= p[i] * sum;
    }
  }

  std::unique_ptr<Tally> tally() const override { return std::make_unique<ScoresTally>(); }
};

}  // namespace

const std::shared_ptr<const OutputKind>& scores_kind() {
  static const std::shared_ptr<const OutputKind> kKind = std::make_shared<Scores>();
  return kKind;
}

std::vector<Answer> claim_scores(const Graph& graph, std::vector<ValueId>& leaving) {
  return claim_each(leaving, [&](ValueId value) -> std::optional<Answer> {
    const Value& output = graph.values[value];
    const Node& last = graph.nodes[graph.producer(value)];
    const bool closes = last.is_class_softmax() && graph.is_output(value);
    if (output.shape.c < 2 ||
        !(output.meaning == Meaning::scores || (closes && output.meaning == Meaning::unknown)))
      return std::nullopt;
    return answer_at(graph, value, closes ? last.input() : value, scores_kind());
  });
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

}  // namespace prune
