// Labels of which an image may have any number: a logit for each, which goes through a sigmoid. The
// loss is the sum of their Bernoulli divergences.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "prune/evaluate/class_accuracy.h"
#include "prune/evaluate/residuals.h"
#include "prune/evaluate/scores.h"

namespace prune {
namespace {

double chance_of(double logit) { return 1 / (1 + std::exp(-logit)); }
double softplus_of(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double tag_divergence(double wanted, double given) {
  return softplus_of(given) - softplus_of(wanted) - chance_of(wanted) * (given - wanted);
}

class TagTally final : public Tally {
 public:
  void add(const Tested& image) override {
    accuracy_.add(image);
    if (image.wanted.empty()) return;
    logits_.add(image.compared());
    images_with_.resize(image.wanted.size());
    Tagged& tagged = images_.emplace_back();
    for (size_t tag = 0; tag < image.wanted.size(); ++tag) {
      const bool has = image.wanted[tag] > 0;
      kl_ += tag_divergence(image.wanted[tag], image.given[tag]);
      tagged.wanted.push_back(has);
      tagged.given.push_back(image.given[tag] > 0);
      images_with_[tag] += has ? 1 : 0;
    }
  }

  void report(Quality& quality) const override {
    constexpr double kLeastAgreement = 90;
    accuracy_.report(quality);
    if (images_.empty()) return;
    quality.kl = quality.divergence = std::max(kl_, 0.0) / quality.images;
    std::vector<Overlap> overlaps;
    overlaps.reserve(images_.size());
    for (const Tagged& image : images_) overlaps.push_back(overlap_in(image));
    quality.likeness = jackknifed("tag agreement", images_.size(), [&](const Counted& counted) {
      Overlap all;
      for (size_t i = 0; i < overlaps.size(); ++i) {
        if (counted(i)) all = {all.both + overlaps[i].both, all.either + overlaps[i].either};
      }
      return all.either > 0 ? 100 * all.both / all.either : 100;
    });
    quality.tag_agreement = quality.likeness->value;
    quality.comparison = "its tags agree with the original's by " + percent_text(*quality.likeness);
    if (*quality.tag_agreement < kLeastAgreement)
      quality.damage =
          fmt::format("its tags agree with the original's by only {:.1f}%", *quality.tag_agreement);
    // Where every image has the same tags, they show nothing.
    if (std::ranges::all_of(overlaps, [](const Overlap& image) { return image.either == 0; }))
      logits_.judge(quality);
  }

 private:
  struct Tagged {
    std::vector<bool> wanted;
    std::vector<bool> given;
  };
  struct Overlap {
    double both = 0;
    double either = 0;
  };

  /// A tag that most images have counts where it is absent, since only that says anything.
  Overlap overlap_in(const Tagged& image) const {
    Overlap overlap;
    for (size_t tag = 0; tag < images_with_.size(); ++tag) {
      const bool usual = 2 * images_with_[tag] > images_.size();
      overlap.both += image.wanted[tag] != usual && image.given[tag] != usual ? 1 : 0;
      overlap.either += image.wanted[tag] != usual || image.given[tag] != usual ? 1 : 0;
    }
    return overlap;
  }

  ClassAccuracy accuracy_;
  Residuals logits_;
  std::vector<Tagged> images_;
  std::vector<size_t> images_with_;  ///< By tag, in the original.
  double kl_ = 0;
};

class Tags final : public OutputKind {
 public:
  std::string name() const override { return "tags"; }
  Traits traits() const override { return {.names_classes = true}; }

  double loss(const Compared& image, double, double weight,
              std::span<float> gradient) const override {
    double sum = 0;
    for (size_t i = 0; i < gradient.size(); ++i) {
      sum += tag_divergence(image.wanted[i], image.given[i]);
      gradient[i] +=
          static_cast<float>(weight * (chance_of(image.given[i]) - chance_of(image.wanted[i])));
    }
    return weight * std::max(sum, 0.0);
  }

  void draw_direction(std::span<float> answer, const Shape&, double, Random random) const override {
    for (float& logit : answer)
      logit = random.sign() * static_cast<float>(std::sqrt(chance_of(logit) * chance_of(-logit)));
  }

  std::unique_ptr<Tally> tally(bool) const override { return std::make_unique<TagTally>(); }
};

std::vector<Answer> claim_tags(const Graph& graph, std::vector<ValueId>& leaving) {
  static const auto kKind = std::make_shared<const Tags>();
  return claim_each(leaving, [&](ValueId value) -> std::optional<Answer> {
    if (graph.values[value].meaning != Meaning::tags) return std::nullopt;
    const Node& last = graph.nodes[graph.producer(value)];
    return answer_at(graph, value, last.is_sigmoid() ? last.input() : value, kKind);
  });
}

/// A sigmoid also closes a regression of shares, but that seldom comes near 0 or 1.
bool resembles_tags(const Sampled& output) {
  const Node& last = closing_node(output.graph, output.value);
  if (!last.is_sigmoid() || output.shape().area() > 1) return false;
  return output.is_labelled || are_decided(output.numbers);
}

}  // namespace

const Recogniser kTags{Meaning::tags, claim_tags, resembles_tags};

}  // namespace prune
