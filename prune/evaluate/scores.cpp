#include "prune/evaluate/scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "prune/evaluate/class_accuracy.h"
#include "prune/evaluate/output_kind.h"
#include "prune/evaluate/residuals.h"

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

int64_t likeliest(std::span<const float> scores, int64_t at, int64_t positions) {
  int64_t best = at;
  for (int64_t i = at; i < std::ssize(scores); i += positions)
    best = scores[i] > scores[best] ? i : best;
  return best / positions;
}

class ScoresTally final : public Tally {
 public:
  explicit ScoresTally(bool is_guessed) : is_guessed_(is_guessed) {}

  void add(const Tested& image) override {
    accuracy_.add(image);
    if (image.wanted.empty()) return;
    positions_ = image.shape.area();
    const double kl = kl_divergence(image.wanted, image.given, positions_);
    sum_ += kl;
    squares_ += kl * kl;
    for (int64_t at = 0; at < positions_; ++at) {
      const int64_t wanted = likeliest(image.wanted, at, positions_);
      ++wins_[wanted];
      changed_ += likeliest(image.given, at, positions_) != wanted ? 1 : 0;
    }
    if (is_guessed_) residuals_.add(image.compared());
    const double total = log_sum_exp(image.wanted, 0, 1);
    const auto chance_of_choice = [&](std::span<const float> scores) {
      return std::exp(image.wanted[likeliest(scores, 0, 1)] - total);
    };
    const double regret = chance_of_choice(image.wanted) - chance_of_choice(image.given);
    regrets_ += regret;
    squared_regrets_ += regret * regret;
  }

  void report(Quality& quality) const override {
    constexpr double kMostKl = 0.2;
    accuracy_.report(quality);
    if (wins_.empty()) return;
    const double images = quality.images;
    quality.kl = quality.divergence = sum_ / images;
    quality.likeness = share_estimate(
        "agreement", 100 * (1 - changed_ / (images * static_cast<double>(positions_))),
        quality.images);
    if (positions_ == 1) return judge_classes(quality);
    const double margin = kZ95 * std::sqrt(std::max(squares_ - sum_ * sum_ / images, 0.0)) / images;
    quality.comparison =
        "its KL divergence from the original is " + mean_text(*quality.kl, margin, quality.images);
    if (*quality.kl > kMostKl)
      quality.damage = fmt::format("its KL divergence from the original is {:.2f}", *quality.kl);
  }

 private:
  void judge_classes(Quality& quality) const {
    constexpr double kLeastAgreement = 90;
    constexpr int kFewestRare = 10;
    quality.agreement = quality.likeness->value;
    // As if one more image had half a regret, since none in a sample does not mean none at all.
    const double foreseen = 100 * regrets_ / quality.images;
    const double margin = 100 * kZ95 * std::sqrt(squared_regrets_ + 0.25) / quality.images;
    quality.foreseen_loss = {"top-1", foreseen, std::max(foreseen - margin, 0.0),
                             foreseen + margin};
    quality.comparison = "it agrees with the original on " + percent_text(*quality.likeness);
    // A model that always gave the commonest class would differ on these.
    const int rare = quality.images - std::ranges::max(std::views::values(wins_));
    if (*quality.agreement < kLeastAgreement) {
      quality.damage = fmt::format("it gives the original's answer for only {:.1f}% of {} images",
                                   *quality.agreement, quality.images);
    } else if (rare >= kFewestRare && 2 * changed_ > rare) {
      quality.damage = fmt::format(
          "it changes {:.0f} answers, and only {} of the original's are not its commonest class",
          changed_, rare);
    } else if (rare == 0 && quality.labelled == 0) {
      residuals_.judge(quality);
    }
  }

  bool is_guessed_;
  ClassAccuracy accuracy_;
  Residuals residuals_;
  std::map<int64_t, int> wins_;  ///< By class, in the original.
  int64_t positions_ = 1;
  double changed_ = 0;
  double regrets_ = 0;
  double squared_regrets_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

/// Class scores, at one position or at each. They are compared by KL divergence after a softmax.
class Scores final : public OutputKind {
 public:
  std::string name() const override { return "scores"; }

  Traits traits() const override { return {.is_softened = true, .names_classes = true}; }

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

  double label_loss(std::span<const float> answer, int label, double weight,
                    std::span<float> gradient) const override {
    return cross_entropy(answer, label, weight, gradient);
  }

  void draw_direction(std::span<float> answer, const Shape& shape, double temperature,
                      Random random) const override {
    draw_fisher_direction(answer, shape.area(), temperature, random);
  }

  std::unique_ptr<Tally> tally(bool is_guessed) const override {
    return std::make_unique<ScoresTally>(is_guessed);
  }
};

/// Exported classifiers seldom keep their softmax. So until its numbers say otherwise, a last
/// output that is a vector is taken for scores, if there are no others.
std::vector<Answer> claim_scores(const Graph& graph, std::vector<ValueId>& leaving) {
  static const auto kKind = std::make_shared<const Scores>();
  std::vector<Answer> answers = claim_each(leaving, [&](ValueId value) -> std::optional<Answer> {
    const Value& output = graph.values[value];
    const Node& last = graph.nodes[graph.producer(value)];
    const bool closes = last.is_class_softmax() && graph.is_output(value);
    if (output.shape.c < 2 ||
        !(output.meaning == Meaning::scores || (closes && output.meaning == Meaning::unknown)))
      return std::nullopt;
    return answer_at(graph, value, closes ? last.input() : value, kKind);
  });
  const ValueId last = graph.outputs.back();
  if (answers.empty() && graph.values[last].meaning == Meaning::unknown &&
      graph.shape(last).c > 1 && graph.shape(last).area() == 1 && std::erase(leaving, last) > 0)
    answers.emplace_back(answer_at(graph, last, last, kKind)).is_guessed = true;
  return answers;
}

/// The variance of the channels' means, over that of each channel between images.
double fixed_over_varying(const Sampled& output) {
  const int64_t channels = output.shape().c;
  const auto images = static_cast<double>(output.images());
  std::vector<double> means(channels);
  double squares = 0;
  for (int64_t image = 0; image < output.images(); ++image) {
    const std::span<const float> own = output.numbers.subspan(image * channels, channels);
    const double shift = std::reduce(own.begin(), own.end(), 0.0) / static_cast<double>(channels);
    for (int64_t c = 0; c < channels; ++c) {
      means[c] += (own[c] - shift) / images;
      squares += (own[c] - shift) * (own[c] - shift) / images;
    }
  }
  const double fixed = std::inner_product(means.begin(), means.end(), means.begin(), 0.0);
  return fixed / std::max(squares - fixed, 1e-30);
}

/// A classifier prefers some class, and which one depends on the image. A regression's largest
/// number is mostly the same one, and an embedding's is not much larger than the rest.
bool resembles_scores(const Sampled& output) {
  constexpr int kFewestImages = 8;
  constexpr double kLeastDecided = 0.15;
  constexpr double kMostFixed = 3;
  // An exporter that kept one head's softmax would have kept this one's.
  const auto has_softmax = [&graph = output.graph](ValueId value) {
    return graph.producer(value) >= 0 && graph.nodes[graph.producer(value)].is_class_softmax();
  };
  if (output.shape().c < 2 || output.shape().area() > 1 ||
      std::ranges::any_of(output.graph.outputs, has_softmax))
    return false;
  return output.is_labelled ||
         (decidedness(output.numbers, output.shape()) > kLeastDecided &&
          (output.images() < kFewestImages || fixed_over_varying(output) < kMostFixed));
}

}  // namespace

const Recogniser kScores{Meaning::scores, claim_scores, resembles_scores};

bool are_decided(std::span<const float> probabilities) {
  // Of p (1 - p), which is 1/6 if they are spread evenly.
  constexpr double kMostDoubt = 0.12;
  double doubt = 0;
  for (const double p : probabilities) doubt += p * (1 - p);
  return doubt < kMostDoubt * static_cast<double>(probabilities.size());
}

double decidedness(std::span<const float> scores, const Shape& shape) {
  double sum = 0;
  for (size_t first = 0; first < scores.size(); first += shape.size()) {
    const std::vector<float> p = softmax(scores.subspan(first, shape.size()), shape.area());
    for (int64_t at = 0; at < shape.area(); ++at)
      sum += p[likeliest(p, at, shape.area()) * shape.area() + at];
  }
  const double mean = sum * shape.c / static_cast<double>(scores.size());
  return (mean * shape.c - 1) / (shape.c - 1);
}

// For probabilities p and white z it is √p z - p Σ√p z, whose covariance is diag(p) - p pᵀ.
void draw_fisher_direction(std::span<float> scores, int64_t positions, double temperature,
                           Random random) {
  const std::vector<float> p = softmax(scores, positions, temperature);
  for (int64_t at = 0; at < positions; ++at) {
    float sum = 0;
    for (size_t i = at; i < p.size(); i += positions)
      sum += scores[i] = std::sqrt(p[i] / static_cast<float>(positions)) * random.sign();
    for (size_t i = at; i < p.size(); i += positions) scores[i] -= p[i] * sum;
  }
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
