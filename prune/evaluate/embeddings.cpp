// A vector that is compared by its direction alone. With â for a / ‖a‖, the loss is
// ‖ĝ - ŵ‖² = 2 - 2 cos.
#include <fmt/core.h>

#include <algorithm>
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

constexpr size_t kNeighbours = 5;

/// The other unit vectors that are nearest to one, in ascending order of their indices.
std::vector<int> neighbours_of(int own, const std::vector<std::vector<float>>& all) {
  std::vector<std::pair<double, int>> by_distance;
  for (int other = 0; other < std::ssize(all); ++other) {
    if (other != own) by_distance.emplace_back(-dot_of(all[own], all[other]), other);
  }
  std::ranges::nth_element(by_distance, by_distance.begin() + kNeighbours);
  std::vector<int> nearest;
  for (const auto& [distance, other] : std::span(by_distance).first(kNeighbours))
    nearest.push_back(other);
  std::ranges::sort(nearest);
  return nearest;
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
    // Comparing every pair must stay cheap.
    constexpr size_t kMostNumbers = 1 << 19;
    if (wanted_.size() * image.wanted.size() > kMostNumbers) return;
    wanted_.push_back(direction_of(image.wanted));
    given_.push_back(direction_of(image.given));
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
    if (wanted_.size() < 4 * kNeighbours) return;
    quality.neighbour_agreement = neighbour_agreement();
    quality.comparison += fmt::format(", and an image keeps {:.0f}% of its {} nearest neighbours",
                                      *quality.neighbour_agreement, kNeighbours);
  }

 private:
  double neighbour_agreement() const {
    std::vector<int> kept;
    for (int image = 0; image < std::ssize(wanted_); ++image)
      std::ranges::set_intersection(neighbours_of(image, wanted_), neighbours_of(image, given_),
                                    std::back_inserter(kept));
    return 100.0 * static_cast<double>(kept.size()) /
           static_cast<double>(kNeighbours * wanted_.size());
  }

  std::vector<std::vector<float>> wanted_;
  std::vector<std::vector<float>> given_;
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

/// Whether it is a token, or a mean of tokens, as a LayerNorm left it.
bool is_normalised(const Graph& graph, ValueId value) {
  const int index = graph.producer(value);
  if (index < 0) return false;
  const Node& node = graph.nodes[index];
  const bool only_picks =
      node.is<Slice>() || node.is<Rearrange>() || node.is<Flatten>() || node.is<Pooling>();
  return only_picks ? is_normalised(graph, node.input()) : node.is<Norm>();
}

bool resembles_embeddings(const Sampled& output) {
  const bool is_named =
      output.graph.values[output.value].outer_name().find("embed") != std::string::npos;
  return has_unit_length(output) ||
         (output.shape().area() == 1 && (is_named || is_normalised(output.graph, output.value)));
}

}  // namespace

const Recogniser kEmbeddings{Meaning::embeddings, claim_embeddings, resembles_embeddings};

}  // namespace prune
