// Logits at each pixel: of one softmax over the channels, or of a sigmoid for each. Every class
// that the original sees in an image counts alike, however few its pixels.

#include "prune/labels/masks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "prune/evaluate/residuals.h"
#include "prune/evaluate/scores.h"

namespace prune {
namespace {

/// The pixels that both masks give a class, and that either does.
struct Overlap {
  int64_t both = 0;
  int64_t either = 0;
};
using Overlaps = std::map<int, Overlap>;  ///< By class.

void count(int wanted, int given, int64_t pixels, Overlaps& overlaps) {
  overlaps[wanted].either += pixels;
  (wanted == given ? overlaps[given].both : overlaps[given].either) += pixels;
}

/// A layer of 0 and 1 among several is a class of its own, and has no background.
Overlaps overlaps_of(const std::vector<Mask>& wanted, const std::vector<Mask>& given) {
  Overlaps overlaps;
  for (int layer = 0; layer < std::ssize(wanted); ++layer) {
    Overlaps own;
    const std::vector<int>& a = wanted[layer].labels;
    const std::vector<int>& b = given[layer].labels;
    for (size_t i = 0, end = 0; i < a.size(); i = end) {
      while (end < a.size() && a[end] == a[i] && b[end] == b[i]) ++end;
      if (a[i] >= 0) count(a[i], b[i], static_cast<int64_t>(end - i), own);
    }
    if (wanted.size() == 1) return own;
    if (own.contains(1)) overlaps[layer] = own[1];
  }
  return overlaps;
}

/// At each pixel of the true mask that the input covers and that is not to be ignored.
Overlaps overlaps_with(Mask truth, const Reading& reading) {
  Mask given = truth;
  for (int64_t i = 0; i < std::ssize(truth.labels); ++i) {
    const auto place = [](int64_t pixel, int extent) {
      return (static_cast<float>(pixel) + 0.5F) / static_cast<float>(extent);
    };
    const Box& frame = reading.frame;
    given.labels[i] =
        reading.masks[0].at(frame.left + frame.width() * place(i % truth.width, truth.width),
                            frame.top + frame.height() * place(i / truth.width, truth.height));
    if (given.labels[i] < 0 || truth.labels[i] == Mask::kIgnored) truth.labels[i] = -1;
  }
  return overlaps_of({truth}, {given});
}

/// In percent, over the classes that either side has, with each one's pixels summed over the
/// images.
std::optional<double> mean_overlap(std::span<const Overlaps> images,
                                   const Counted& counted = every_image) {
  Overlaps all;
  for (size_t image = 0; image < images.size(); ++image) {
    if (!counted(image)) continue;
    for (const auto& [label, overlap] : images[image]) {
      all[label].both += overlap.both;
      all[label].either += overlap.either;
    }
  }
  double sum = 0;
  for (const auto& [label, overlap] : all)
    sum += static_cast<double>(overlap.both) / static_cast<double>(overlap.either);
  return all.empty() ? std::nullopt : std::optional(100 * sum / static_cast<double>(all.size()));
}

class MaskTally final : public Tally {
 public:
  MaskTally(const OutputKind& kind, bool has_softmax, bool is_guessed)
      : kind_(kind), has_softmax_(has_softmax), is_guessed_(is_guessed) {}

  void add(const Tested& image) override {
    if (!image.wanted.empty()) {
      with_original_.push_back(overlaps_of(image.wanted_reading->masks, image.reading.masks));
      residuals_.add(image.compared());
      loss_ += kind_.divergence(image.compared(), 1, 1);
      if (has_softmax_) kl_ += kl_divergence(image.wanted, image.given, image.shape.area());
    }
    const auto truth = image.annotations != nullptr && image.reading.masks.size() == 1
                           ? image.annotations->mask(image.image)
                           : std::nullopt;
    if (!truth) return;
    with_labels_.push_back(overlaps_with(*truth, image.reading));
    if (image.wanted_reading != nullptr)
      original_with_labels_.push_back(overlaps_with(*truth, *image.wanted_reading));
  }

  void report(Quality& quality) const override {
    report_labels(quality);
    if (residuals_.empty()) return;
    residuals_.report(quality);
    quality.divergence = loss_ / quality.images;
    if (has_softmax_) quality.kl = kl_ / quality.images;
    report_likeness(quality);
    if (is_guessed_) residuals_.judge(quality);
  }

 private:
  void report_likeness(Quality& quality) const {
    constexpr double kLeastOverlap = 60;
    quality.mask_iou = mean_overlap(with_original_);
    if (!quality.mask_iou) {
      quality.blind_spot =
          "the original marks no pixel in these images, so its masks cannot be compared; check the "
          "preprocessing";
      return;
    }
    quality.likeness = jackknifed("mask IoU", with_original_.size(), [&](const Counted& counted) {
      return mean_overlap(with_original_, counted).value_or(0);
    });
    for (const Overlaps& image : with_original_)
      quality.likeness_by_image.push_back(
          static_cast<float>(mean_overlap({&image, 1}).value_or(-1)));
    quality.comparison = "its masks overlap the original's by " + percent_text(*quality.likeness);
    if (*quality.mask_iou < kLeastOverlap)
      quality.damage =
          fmt::format("its masks overlap the original's by only {:.1f}%", *quality.mask_iou);
  }

  void report_labels(Quality& quality) const {
    quality.mean_iou = mean_overlap(with_labels_);
    if (!quality.mean_iou) return;
    quality.labelled = static_cast<int>(with_labels_.size());
    const auto own = [&](const Counted& counted) {
      return mean_overlap(with_labels_, counted).value_or(0);
    };
    quality.accuracy = jackknifed("mean IoU", with_labels_.size(), own);
    if (original_with_labels_.empty()) return;
    quality.loss = jackknifed("mean IoU", with_labels_.size(), [&](const Counted& counted) {
      return mean_overlap(original_with_labels_, counted).value_or(0) - own(counted);
    });
  }

  const OutputKind& kind_;
  bool has_softmax_;
  bool is_guessed_;
  Residuals residuals_;
  double loss_ = 0;
  double kl_ = 0;
  // By image.
  std::vector<Overlaps> with_original_;
  std::vector<Overlaps> with_labels_;
  std::vector<Overlaps> original_with_labels_;
};

class Masks final : public OutputKind {
 public:
  explicit Masks(bool by_sigmoids) : by_sigmoids_(by_sigmoids) {}

  std::string name() const override { return "masks"; }
  Traits traits() const override { return {.is_drawn = true, .is_local = true}; }
  std::unique_ptr<Tally> tally(bool is_guessed) const override {
    return std::make_unique<MaskTally>(*this, !by_sigmoids_, is_guessed);
  }

  std::shared_ptr<const Annotations> labels(const LabelSearch& search,
                                            const Shape& shape) const override {
    return mask_labels(search, search.classes_or(std::max(shape.c, 2)));
  }

  Reading read(std::span<const float> answer, const Shape& shape, const Box& frame) const override {
    Reading reading{{}, {}, frame};
    for (int layer = 0; layer < layers(shape); ++layer)
      reading.masks.push_back(
          {shape.h, shape.w, labels_of(logits_of(answer, shape, layer), shape.area())});
    return reading;
  }

  double loss(const Compared& image, double, double weight,
              std::span<float> gradient) const override {
    const int64_t area = image.shape.area();
    double sum = 0;
    for (int layer = 0; layer < layers(image.shape); ++layer) {
      const std::vector<float> wanted = logits_of(image.wanted, image.shape, layer);
      const std::vector<float> shares = shares_of(wanted, image.shape);
      const std::vector<float> p = softmax(wanted, area);
      const std::vector<float> q = softmax(logits_of(image.given, image.shape, layer), area);
      std::vector<float> slopes(p.size());
      for (size_t i = 0; i < p.size(); ++i) {
        if (p[i] > 0) sum += shares[i % area] * p[i] * std::log(p[i] / std::max(q[i], 1e-30F));
        slopes[i] = static_cast<float>(weight) * shares[i % area] * (q[i] - p[i]);
      }
      add_to_layer(slopes, layer, area, gradient);
    }
    return weight * std::max(sum, 0.0);
  }

  void draw_direction(std::span<float> answer, const Shape& shape, double,
                      Random random) const override {
    const int64_t area = shape.area();
    std::vector<float> direction(answer.size());
    for (int layer = 0; layer < layers(shape); ++layer) {
      std::vector<float> own = logits_of(answer, shape, layer);
      const std::vector<float> shares = shares_of(own, shape);
      draw_fisher_direction(own, area, 1, random.fork(layer));
      for (size_t i = 0; i < own.size(); ++i)
        own[i] *= std::sqrt(shares[i % area] * static_cast<float>(area));
      add_to_layer(own, layer, area, direction);
    }
    std::ranges::copy(direction, answer.begin());
  }

 private:
  int layers(const Shape& shape) const { return by_sigmoids_ ? shape.c : 1; }

  /// A sigmoid is a softmax of 0 and its logit.
  std::vector<float> logits_of(std::span<const float> answer, const Shape& shape, int layer) const {
    if (!by_sigmoids_) return {answer.begin(), answer.end()};
    std::vector<float> logits(shape.area());
    std::ranges::copy(answer.subspan(layer * shape.area(), shape.area()),
                      std::back_inserter(logits));
    return logits;
  }

  void add_to_layer(std::span<const float> terms, int layer, int64_t area,
                    std::span<float> sums) const {
    if (by_sigmoids_) terms = terms.last(area);
    for (size_t i = 0; i < terms.size(); ++i) sums[layer * area + i] += terms[i];
  }

  static std::vector<int> labels_of(std::span<const float> logits, int64_t area) {
    std::vector<int> labels(area);
    for (int c = 1; c * area < std::ssize(logits); ++c) {
      for (int64_t i = 0; i < area; ++i)
        labels[i] = logits[c * area + i] > logits[labels[i] * area + i] ? c : labels[i];
    }
    return labels;
  }

  /// By pixel. They add up to 1 over all the layers.
  std::vector<float> shares_of(std::span<const float> logits, const Shape& shape) const {
    // A class of a few stray pixels must not count as much as an object.
    constexpr float kSmallestObject = 0.01F;
    const std::vector<int> labels = labels_of(logits, shape.area());
    std::vector<float> pixels(logits.size() / labels.size());
    for (const int label : labels) ++pixels[label];
    std::vector<float> shares;
    double total = 0;
    for (const int label : labels)
      total += shares.emplace_back(
          1 / std::max(pixels[label], kSmallestObject * static_cast<float>(labels.size())));
    for (float& share : shares) share /= static_cast<float>(total * layers(shape));
    return shares;
  }

  bool by_sigmoids_;
};

/// Whether an ArgMax over its channels reads it.
bool is_decided_by_argmax(const Graph& graph, ValueId value) {
  return std::ranges::any_of(graph.consumers(value), [&](int reader) {
    const Opaque* op = graph.nodes[reader].as<Opaque>();
    return op != nullptr && op->type == "ArgMax";
  });
}

bool is_map(const Shape& shape) { return std::min(shape.h, shape.w) > 1; }

std::vector<Answer> claim_masks(const Graph& graph, std::vector<ValueId>& leaving) {
  static const std::array<std::shared_ptr<const OutputKind>, 2> kKinds{
      std::make_shared<Masks>(false), std::make_shared<Masks>(true)};
  return claim_each(leaving, [&](ValueId value) -> std::optional<Answer> {
    const Value& output = graph.values[value];
    const bool is_evident = output.meaning == Meaning::unknown && graph.is_output(value) &&
                            graph.nodes[graph.producer(value)].is_class_softmax() &&
                            output.shape.c > 1 && is_map(output.shape);
    if (!is_evident && (output.meaning != Meaning::masks || output.shape.area() == 1))
      return std::nullopt;
    // Probabilities that are enlarged are compared before that.
    const Node& last = closing_node(graph, value);
    const bool closes = last.is_class_softmax() || last.is_sigmoid();
    return answer_at(graph, value, closes ? last.input() : value,
                     kKinds[last.is_sigmoid() || output.shape.c == 1 ? 1 : 0]);
  });
}

/// A segmenter is sure of most pixels. Its logits come straight from a layer, and unlike a picture
/// or a depth, many of them are well below zero.
bool resembles_masks(const Sampled& output) {
  constexpr double kLeastDecided = 0.6;
  constexpr float kUnlikely = -1;
  const Shape& shape = output.shape();
  const Node& last = closing_node(output.graph, output.value);
  if (!is_map(shape)) return false;
  if (last.is_class_softmax()) return true;
  if (last.is_sigmoid()) return shape.c == 1 && are_decided(output.numbers);
  if (is_decided_by_argmax(output.graph, output.value)) return shape.c > 1;
  const auto unlikely =
      std::ranges::count_if(output.numbers, [](float x) { return x < kUnlikely; });
  if (!output.graph.is_output(output.value) || !last.has_filters() ||
      10 * unlikely < std::ssize(output.numbers))
    return false;
  if (shape.c > 1) return decidedness(output.numbers, shape) > kLeastDecided;
  std::vector<float> probabilities;
  for (const float logit : output.numbers) probabilities.push_back(1 / (1 + std::exp(-logit)));
  return are_decided(probabilities);
}

}  // namespace

const Recogniser kMasks{Meaning::masks, claim_masks, resembles_masks};

}  // namespace prune
