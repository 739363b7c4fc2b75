// A vector that is compared by its direction alone. With â for a / ‖a‖, the loss is
// ‖ĝ - ŵ‖² = 2 - 2 cos.
#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "prune/evaluate/residuals.h"
#include "prune/evaluate/values.h"

namespace prune {
namespace {

float length_of(std::span<const float> vector) {
  return static_cast<float>(std::sqrt(squared_length(vector) + 1e-30));
}

std::vector<float> direction_of(std::span<const float> vector) {
  std::vector<float> unit(vector.begin(), vector.end());
  const float length = length_of(vector);
  for (float& value : unit) value /= length;
  return unit;
}

double dot_of(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

class EmbeddingTally final : public Tally {
 public:
  void add(const Tested& image) override {
    if (image.wanted.empty()) return;
    raw_.add(image.compared());
    // As one channel, since a distance weighs every element alike.
    directions_.add({direction_of(image.wanted),
                     direction_of(image.given),
                     {1, 1, static_cast<int>(image.shape.size())}});
  }

  void report(Quality& quality) const override {
    if (raw_.empty()) return;
    raw_.report(quality);
    quality.divergence = directions_.relative_error();
    quality.cosine = 1 - quality.divergence / 2;
    directions_.judge(quality);
    quality.likeness = directions_.variance_explained();
    quality.comparison =
        "its mean cosine with the original's embedding is " +
        mean_text(*quality.cosine, directions_.relative_error_margin() / 2, quality.images);
  }

 private:
  Residuals raw_;
  Residuals directions_;
};

class Embeddings final : public OutputKind {
 public:
  std::string name() const override { return "embeddings"; }

  double loss(const Compared& image, double, double weight,
              std::span<float> gradient) const override {
    const std::vector<float> wanted = direction_of(image.wanted);
    const std::vector<float> given = direction_of(image.given);
    const double cosine = dot_of(wanted, given);
    const double factor = 2 * weight / length_of(image.given);
    double sum = 0;
    for (size_t i = 0; i < given.size(); ++i) {
      gradient[i] += static_cast<float>(factor * (cosine * given[i] - wanted[i]));
      sum += std::pow(given[i] - wanted[i], 2);
    }
    return weight * sum;
  }

  /// White noise, without its part along the vector.
  void draw_direction(std::span<float> answer, const Shape&, double, Random random) const override {
    const std::vector<float> unit = direction_of(answer);
    const float size = std::sqrt(2.0F) / std::max(length_of(answer), 1e-6F);
    for (float& value : answer) value = size * random.sign();
    const auto along = static_cast<float>(dot_of(answer, unit));
    for (size_t i = 0; i < unit.size(); ++i) answer[i] -= along * unit[i];
  }

  std::unique_ptr<Tally> tally(bool) const override { return std::make_unique<EmbeddingTally>(); }
};

std::vector<Answer> claim_embeddings(const Graph& graph, std::vector<ValueId>& leaving) {
  static const auto kKind = std::make_shared<const Embeddings>();
  return claim_each(leaving, [&](ValueId value) -> std::optional<Answer> {
    if (graph.values[value].meaning != Meaning::embeddings) return std::nullopt;
    return answer_at(graph, value, value, kKind);
  });
}

bool has_unit_length(const Sampled& output) {
  const size_t size = output.shape().size();
  for (size_t at = 0; at < output.numbers.size(); at += size) {
    if (std::abs(length_of(output.numbers.subspan(at, size)) - 1) > 0.01F) return false;
  }
  return output.shape().area() == 1 && size > 1;
}

}  // namespace

const Recogniser kEmbeddings{Meaning::embeddings, claim_embeddings, has_unit_length};

}  // namespace prune
