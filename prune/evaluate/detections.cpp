// Each anchor says whether there is an object, and if so, of which classes and where. The loss is
// the KL divergence of that statement: each score is a Bernoulli variable, and each edge of the box
// a normal one. So the classes and box of an anchor count as far as the original sees an object
// there.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "prune/evaluate/detection_tally.h"
#include "prune/evaluate/instance_masks.h"
#include "prune/evaluate/keypoint_similarity.h"
#include "prune/evaluate/layouts/layout.h"
#include "prune/evaluate/precision.h"
#include "prune/labels/boxes.h"
#include "prune/labels/metadata.h"

namespace prune {
namespace {

/// Of an edge, as a share of the box's side. An IoU of 0.5 allows each edge about this much.
constexpr float kEdgeDeviation = 0.15F;
/// Below this, an anchor's box is not compared.
constexpr float kLeastConfidence = 0.01F;
constexpr float kLeastProbability = 1e-6F;
/// Nobody looks at the mask of a fainter detection.
constexpr float kLeastScoreOfMask = 0.1F;

using Edges = std::array<float, 4>;
/// A mask counts as a box's edges do together.
constexpr float kMaskShare = 4;

float bernoulli_divergence(float p, float q) {
  return p * std::log(p / q) + (1 - p) * std::log((1 - p) / (1 - q));
}

Protocol protocol_of(const Graph& graph) {
  Protocol protocol = task_of(graph).empty() ? Protocol() : kUltralyticsProtocol;
  if (is_end_to_end(graph)) protocol.most_overlap = 1;
  return protocol;
}

/// Turned clockwise about its centre.
std::vector<Keypoint> corners_of(const Box& box, float angle) {
  std::vector<Keypoint> corners;
  for (const auto& [along, across] :
       {std::pair{-0.5F, -0.5F}, {0.5F, -0.5F}, {0.5F, 0.5F}, {-0.5F, 0.5F}}) {
    const float x = along * box.width();
    const float y = across * box.height();
    corners.push_back(
        {std::midpoint(box.left, box.right) + x * std::cos(angle) - y * std::sin(angle),
         std::midpoint(box.top, box.bottom) + x * std::sin(angle) + y * std::cos(angle)});
  }
  return corners;
}

class Detections final : public OutputKind {
 public:
  /// `starts` says where each value's numbers begin in an answer.
  Detections(const Head& head, const std::map<ValueId, int64_t>& starts, const Graph& graph,
             std::optional<InstanceMasks> masks)
      : box_(head.box),
        protocol_(protocol_of(graph)),
        masks_(masks),
        is_oriented_(task_of(graph) == "obb" && head.levels[0].extras().count == 1),
        input_(graph.shape(graph.inputs.front())),
        extras_(head.levels[0].extras().count),
        keypoint_size_(keypoint_size(graph, head.levels[0].extras())),
        weighs_extras_(!graph.has_first_defaults),
        box_columns_(head.levels[0].box.count),
        classes_(head.levels[0].scores.count),
        has_objectness_(head.levels[0].objectness.has_value()),
        has_logits_(!head.levels[0].scores.table.is_probability(head.levels[0].scores.first)) {
    for (const Anchors& level : head.levels) {
      const auto& [box, scores, objectness] = level;
      for (int row = 0; row < box.table.rows; ++row, ++anchors_) {
        const auto add = [&](const Columns& columns) {
          const int64_t start = starts.at(columns.table.value);
          for (int i = 0; i < columns.count; ++i)
            places_.push_back(static_cast<int>(start + columns.table.at(row, columns.first + i)));
        };
        add(box);
        add(scores);
        add(level.extras());
        if (objectness) add(*objectness);
      }
    }
  }

  std::string name() const override { return "detections"; }
  Traits traits() const override {
    return {.is_drawn = true, .is_local = true, .is_sparse = true, .has_anchors = true};
  }
  std::unique_ptr<Tally> tally(bool) const override { return detection_tally(*this, protocol_); }

  std::shared_ptr<const Annotations> labels(const LabelSearch& search,
                                            const Shape&) const override {
    return box_labels(search, {search.classes_or(classes_),
                               keypoint_size_ > 0 ? extras_ / keypoint_size_ : 0, is_oriented_});
  }

  Reading read(std::span<const float> answer, const Shape&, const Box& frame) const override {
    const Decoder decoder = decoder_for(answer);
    const bool in_pixels = gives_pixels(answer, decoder);
    const auto x = [&](float at) {
      return (at / (in_pixels ? static_cast<float>(input_.w) : 1) - frame.left) / frame.width();
    };
    const auto y = [&](float at) {
      return (at / (in_pixels ? static_cast<float>(input_.h) : 1) - frame.top) / frame.height();
    };
    std::vector<Object> candidates;
    for (const auto& [score, anchor, label] : best_scores(answer)) {
      const Box box = box_at(answer, anchor, decoder);
      Object& object = candidates.emplace_back(
          Object{{x(box.left), y(box.top), x(box.right), y(box.bottom)}, label, score});
      for (const int place : extras_of(anchor)) object.extras.push_back(answer[place]);
      if (is_oriented_) {
        object.corners = corners_of(box, std::exchange(object.extras, {})[0]);
        for (Keypoint& corner : object.corners) corner = {x(corner.x), y(corner.y)};
        object.box = box_around(object.corners);
      }
      if (keypoint_size_ == 0) continue;
      const std::vector<float> numbers = std::exchange(object.extras, {});
      for (int i = 0; i < extras_; i += keypoint_size_)
        object.keypoints.push_back(
            {x(numbers[i]), y(numbers[i + 1]), keypoint_size_ == 3 ? numbers[i + 2] : 1});
    }

    Reading reading{without_duplicates(candidates, protocol_),
                    {},
                    frame,
                    frame.width() * static_cast<float>(input_.w) /
                        (frame.height() * static_cast<float>(input_.h))};
    for (Object& object : reading.objects) {
      for (float* edge : {&object.box.left, &object.box.top, &object.box.right, &object.box.bottom})
        *edge = std::clamp(*edge, 0.0F, 1.0F);
    }
    // What lies wholly in a margin overlaps nothing, not even itself.
    std::erase_if(reading.objects,
                  [](const Object& one) { return !(one.box.width() > 0 && one.box.height() > 0); });
    for (Object& object : reading.objects) {
      if (!masks_ || object.score < kLeastScoreOfMask) break;
      const auto [left, top, right, bottom] = object.box;
      object.mask = masks_->mask_of(
          answer, std::exchange(object.extras, {}),
          {std::lerp(frame.left, frame.right, left), std::lerp(frame.top, frame.bottom, top),
           std::lerp(frame.left, frame.right, right), std::lerp(frame.top, frame.bottom, bottom)});
    }
    return reading;
  }

  double loss(const Compared& image, double, double weight,
              std::span<float> gradient) const override {
    double sum = 0;
    for_each_score(image.wanted, [&](int place, float share) {
      const float p = probability(image.wanted[place]);
      const float q = probability(image.given[place]);
      if (std::max(p, q) < 100 * kLeastProbability) return;
      sum += share * bernoulli_divergence(p, q);
      gradient[place] += static_cast<float>(weight) * share * (q - p) * logit_rate(q);
    });
    const Decoder decoder = decoder_for(image.wanted);
    for_each_box(image.wanted, decoder, [&](int anchor, float confidence, const Box& wanted) {
      // Beyond one deviation the loss grows only linearly, so that a wild box cannot rule it.
      const auto pull_of = [&](float off, float share) {
        const float within = std::clamp(off, -1.0F, 1.0F);
        sum += confidence * share * within * (off - within / 2);
        return static_cast<float>(weight) * confidence * share * within;
      };
      Edges pulls = deviations(box_at(image.given, anchor, decoder), wanted);
      for (float& pull : pulls) pull = pull_of(pull, 1);
      add_box_gradient(image.given, anchor, decoder, wanted, pulls, gradient);
      if (masks_)
        sum += masks_->loss(image, extras_of(anchor), in_fractions(wanted), kMaskShare * confidence,
                            static_cast<float>(weight), gradient);
      for_each_extra(image.wanted, anchor, wanted, [&](int place, float share, float deviation) {
        gradient[place] +=
            pull_of((image.given[place] - image.wanted[place]) / deviation, share) / deviation;
      });
    });
    return weight * std::max(sum, 0.0);
  }

  void draw_direction(std::span<float> answer, const Shape&, double, Random random) const override {
    std::vector<float> direction(answer.size());
    for_each_score(answer, [&](int place, float share) {
      const float p = probability(answer[place]);
      direction[place] = random.sign() * std::sqrt(share * p * (1 - p)) * logit_rate(p);
    });
    const Decoder decoder = decoder_for(answer);
    for_each_box(answer, decoder, [&](int anchor, float confidence, const Box& wanted) {
      Edges pulls{};
      for (float& pull : pulls) pull = random.sign() * std::sqrt(confidence);
      add_box_gradient(answer, anchor, decoder, wanted, pulls, direction);
      if (masks_)
        masks_->add_direction(answer, extras_of(anchor), in_fractions(wanted),
                              kMaskShare * confidence, random, direction);
      for_each_extra(answer, anchor, wanted, [&](int place, float share, float deviation) {
        direction[place] = random.sign() * std::sqrt(confidence * share) / deviation;
      });
    });
    std::ranges::copy(direction, answer.begin());
  }

 private:
  using Decoder = decltype(Head::box);

  /// The box's columns, the classes, the extras, and any objectness.
  std::span<const int> places_of(int anchor) const {
    const size_t count = places_.size() / anchors_;
    return {&places_[anchor * count], count};
  }

  std::span<const int> extras_of(int anchor) const {
    return places_of(anchor).subspan(box_columns_ + classes_, extras_);
  }

  /// Calls visit(place, how much it counts, its deviation). Together they count as a box's edges
  /// do.
  template <class Visit>
  void for_each_extra(std::span<const float> wanted, int anchor, const Box& box,
                      Visit visit) const {
    if (!weighs_extras_ || masks_) return;
    const std::span<const int> places = extras_of(anchor);
    const float share = static_cast<float>(Edges().size()) / static_cast<float>(extras_);
    float squares = 0;
    for (const int place : places) squares += wanted[place] * wanted[place];
    const float size = keypoint_size_ > 0 ? 1 : std::sqrt(squares / static_cast<float>(extras_));
    for (int i = 0; i < extras_; ++i) {
      const bool is_coordinate = keypoint_size_ > 0 && i % keypoint_size_ < 2;
      visit(places[i], share,
            is_coordinate ? KeypointSimilarity::kDeviation * std::sqrt(box.width() * box.height())
                          : kEdgeDeviation * std::max(size, 1.0F));
    }
  }

  float probability(float number) const {
    return std::clamp(has_logits_ ? 1 / (1 + std::exp(-number)) : number, kLeastProbability,
                      1 - kLeastProbability);
  }

  /// How fast the logit changes with the number that the model gives.
  float logit_rate(float p) const { return has_logits_ ? 1 : 1 / (p * (1 - p)); }

  float objectness(std::span<const float> answer, int anchor) const {
    return has_objectness_ ? probability(answer[places_of(anchor).back()]) : 1;
  }

  Box in_fractions(const Box& box) const {
    const auto width = static_cast<float>(input_.w);
    const auto height = static_cast<float>(input_.h);
    return {box.left / width, box.top / height, box.right / width, box.bottom / height};
  }

  /// The score, anchor and class of each candidate for a detection, the best first.
  std::vector<std::tuple<float, int, int>> best_scores(std::span<const float> answer) const {
    constexpr size_t kMostCandidates = 30000;
    std::vector<std::tuple<float, int, int>> found;
    for (int anchor = 0; anchor < anchors_; ++anchor) {
      const auto add = [&](float score, int label) {
        if (score > protocol_.least_score) found.emplace_back(score, anchor, label);
      };
      if (!protocol_.gives_every_class) std::apply(add, best_class(answer, anchor));
      const std::span<const int> scores = places_of(anchor).subspan(box_columns_, classes_);
      for (int label = 0; protocol_.gives_every_class && label < classes_; ++label)
        add(objectness(answer, anchor) * probability(answer[scores[label]]), label);
    }
    std::ranges::stable_sort(found, std::greater(),
                             [](const auto& one) { return std::get<0>(one); });
    found.resize(std::min(found.size(), kMostCandidates));
    return found;
  }

  /// Its score, and the class.
  std::pair<float, int> best_class(std::span<const float> answer, int anchor) const {
    const float object = objectness(answer, anchor);
    if (object <= kLeastConfidence) return {0, 0};
    const std::span<const int> scores = places_of(anchor).subspan(box_columns_, classes_);
    const auto best =
        std::ranges::max_element(scores, {}, [&](int place) { return answer[place]; });
    return {object * probability(answer[*best]), static_cast<int>(best - scores.begin())};
  }

  /// Calls visit(place, how much it counts).
  template <class Visit>
  void for_each_score(std::span<const float> wanted, Visit visit) const {
    for (int anchor = 0; anchor < anchors_; ++anchor) {
      if (has_objectness_) visit(places_of(anchor).back(), 1.0F);
      const float object = objectness(wanted, anchor);
      if (object < kLeastConfidence / 10) continue;
      for (const int place : places_of(anchor).subspan(box_columns_, classes_))
        visit(place, object);
    }
  }

  /// Calls visit(anchor, confidence, box) wherever the original sees anything.
  template <class Visit>
  void for_each_box(std::span<const float> wanted, const Decoder& decoder, Visit visit) const {
    for (int anchor = 0; anchor < anchors_; ++anchor) {
      const float confidence = best_class(wanted, anchor).first;
      if (confidence <= kLeastConfidence) continue;
      const Box box = box_at(wanted, anchor, decoder);
      if (box.width() > 0 && box.height() > 0) visit(anchor, confidence, box);
    }
  }

  /// Taken for corners, most boxes that are a centre and a size would be inside out.
  Decoder decoder_for(std::span<const float> answer) const {
    if (box_) return std::cref(box_);
    int inside_out = 0;
    for (int anchor = 0; anchor < anchors_; ++anchor)
      inside_out += answer[places_of(anchor)[2]] < answer[places_of(anchor)[0]] ? 1 : 0;
    if (4 * inside_out > anchors_) return from_centre_and_size;
    return [](int, std::span<const float> n) { return Box{n[0], n[1], n[2], n[3]}; };
  }

  /// Otherwise it gives fractions of the input, and the middles of most boxes are below 1.
  bool gives_pixels(std::span<const float> answer, const Decoder& decoder) const {
    int votes = 0;
    for (int anchor = 0; anchor < anchors_; anchor += anchors_ / 32 + 1) {
      const Box box = box_at(answer, anchor, decoder);
      votes += std::max(box.left + box.right, box.top + box.bottom) > 4 ? 1 : -1;
    }
    return votes > 0;
  }

  std::vector<float> box_numbers(std::span<const float> answer, int anchor) const {
    std::vector<float> numbers;
    for (const int place : places_of(anchor).first(box_columns_)) numbers.push_back(answer[place]);
    return numbers;
  }

  Box box_at(std::span<const float> answer, int anchor, const Decoder& decoder) const {
    return decoder(anchor, box_numbers(answer, anchor));
  }

  static Edges deviations(const Box& box, const Box& wanted) {
    const float across = kEdgeDeviation * wanted.width();
    const float down = kEdgeDeviation * wanted.height();
    return {(box.left - wanted.left) / across, (box.top - wanted.top) / down,
            (box.right - wanted.right) / across, (box.bottom - wanted.bottom) / down};
  }

  /// Of Σ pull · deviation, by central differences, so that a layout need only decode.
  void add_box_gradient(std::span<const float> answer, int anchor, const Decoder& decoder,
                        const Box& wanted, const Edges& pulls, std::span<float> gradient) const {
    constexpr float kStep = 1.0F / 32;
    std::vector<float> numbers = box_numbers(answer, anchor);
    for (int i = 0; i < box_columns_; ++i) {
      const float own = numbers[i];
      for (const float sign : {-1.0F, 1.0F}) {
        numbers[i] = own + sign * kStep;
        const Edges moved = deviations(decoder(anchor, numbers), wanted);
        gradient[places_of(anchor)[i]] +=
            sign * std::inner_product(moved.begin(), moved.end(), pulls.begin(), 0.0F) /
            (2 * kStep);
      }
      numbers[i] = own;
    }
  }

  Decoder box_;
  Protocol protocol_;
  std::optional<InstanceMasks> masks_;
  bool is_oriented_;
  Shape input_;
  int extras_;
  int keypoint_size_;
  bool weighs_extras_;
  int box_columns_;
  int classes_;
  bool has_objectness_;
  bool has_logits_;
  int anchors_ = 0;
  std::vector<int> places_;  ///< In an answer, anchor by anchor.
};

std::vector<Answer> claim_detections(const Graph& graph, std::vector<ValueId>& leaving) {
  std::vector<ValueId> meant = leaving;
  std::erase_if(meant,
                [&](ValueId value) { return graph.values[value].meaning != Meaning::detections; });
  const std::optional<Head> head = head_in(graph.detection_layout, graph, meant);
  if (!head) return {};
  Answer answer{"", {}, {0, 1, 1}, nullptr};
  std::map<ValueId, int64_t> starts;
  const auto add = [&](ValueId value) {
    if (!starts.try_emplace(value, answer.shape.c).second) return;
    answer.name += (answer.name.empty() ? "" : "+") + graph.values[value].outer_name();
    answer.values.push_back(value);
    answer.shape.c += static_cast<int>(graph.shape(value).size());
  };
  for (const Anchors& level : head->levels) {
    add(level.box.table.value);
    add(level.scores.table.value);
  }
  std::optional<InstanceMasks> masks;
  for (const ValueId value : meant) {
    const Shape& shape = graph.shape(value);
    if (masks || task_of(graph) != "segment" || shape.c != head->levels[0].extras().count ||
        std::min(shape.h, shape.w) == 1)
      continue;
    masks.emplace(answer.shape.c, shape);
    add(value);
  }
  answer.kind = std::make_shared<Detections>(*head, starts, graph, masks);
  // An NMS may also read what is worked out from these, such as each anchor's best score.
  std::erase_if(leaving, [&](ValueId value) {
    return starts.contains(value) || (contains(meant, value) && !graph.is_output(value));
  });
  return {answer};
}

}  // namespace

const Recogniser kDetections{Meaning::detections, claim_detections};

}  // namespace prune
