#include "prune/evaluate/values.h"

#include <fmt/core.h>

#include <cmath>

#include "prune/evaluate/residuals.h"
#include "prune/evaluate/scores.h"

namespace prune {
namespace {

double squared_error(const Compared& images) {
  double sum = 0;
  for (size_t i = 0; i < images.wanted.size(); ++i)
    sum += std::pow(double{images.wanted[i]} - images.given[i], 2);
  return sum;
}

double divisor_of(const Compared& images) {
  const double size = squared_length(images.wanted);
  return size > 0 ? size : 1;
}

class ValuesTally final : public Tally {
 public:
  explicit ValuesTally(bool is_guessed) : is_guessed_(is_guessed) {}

  void add(const Tested& image) override {
    if (image.wanted.empty()) return;
    residuals_.add(image.compared());
    // It may yet be a classifier that sees the same class in every image.
    if (is_guessed_ && image.shape.c > 1 && image.shape.area() == 1)
      kl_ = kl_.value_or(0) + kl_divergence(image.wanted, image.given, 1);
  }

  void report(Quality& quality) const override {
    constexpr double kMostError = 0.05;
    if (residuals_.empty()) return;
    residuals_.report(quality);
    const double error = quality.divergence = residuals_.relative_error();
    if (kl_) quality.kl = *kl_ / quality.images;
    if (error > kMostError)
      quality.damage = fmt::format("its outputs are off the original's by {:.0f}% of their size",
                                   100 * std::sqrt(error));
    residuals_.judge(quality);
    quality.comparison = "its relative squared error is " +
                         mean_text(error, residuals_.relative_error_margin(), quality.images);
    quality.likeness = residuals_.variance_explained();
    if (quality.likeness)
      quality.comparison += fmt::format(", and it follows {} of how the original's values vary",
                                        percent_text(*quality.likeness));
  }

 private:
  bool is_guessed_;
  Residuals residuals_;
  std::optional<double> kl_;
};

std::vector<Answer> claim_values(const Graph& graph, std::vector<ValueId>& leaving) {
  static const auto kKind = std::make_shared<const Values>();
  return claim_each(leaving, [&](ValueId value) {
    Answer answer = answer_at(graph, value, value, kKind);
    answer.is_guessed |= graph.values[value].meaning == Meaning::unknown;
    return answer;
  });
}

}  // namespace

const Recogniser kValues{Meaning::values, claim_values, [](const Sampled&) { return true; }};

double squared_length(std::span<const float> numbers) {
  double sum = 0;
  for (const double number : numbers) sum += number * number;
  return sum;
}

double Values::divergence(const Compared& images, double /*temperature*/, int outputs) const {
  return squared_error(images) / divisor_of(images) / outputs;
}

double Values::loss(const Compared& image, double /*temperature*/, double weight,
                    std::span<float> gradient) const {
  const double divisor = divisor_of(image);
  const double factor = 2 * weight / divisor;
  for (size_t i = 0; i < gradient.size(); ++i)
    gradient[i] += static_cast<float>(factor * (image.given[i] - image.wanted[i]));
  return weight * squared_error(image) / divisor;
}

void Values::draw_direction(std::span<float> answer, const Shape& /*shape*/, double /*temperature*/,
                            Random random) const {
  const double size = squared_length(answer);
  for (float& value : answer)
    value = random.sign() * static_cast<float>(size > 0 ? std::sqrt(2 / size) : 1);
}

std::unique_ptr<Tally> Values::tally(bool is_guessed) const {
  return std::make_unique<ValuesTally>(is_guessed);
}

}  // namespace prune
