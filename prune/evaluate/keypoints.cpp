// The keypoints of one object: a heatmap for each, or their coordinates. They are fitted as plain
// values, which is how such models are trained, and judged by where they lie.
#include <algorithm>
#include <cmath>

#include "prune/evaluate/keypoint_similarity.h"
#include "prune/evaluate/residuals.h"
#include "prune/evaluate/values.h"
#include "runtime/error.h"

namespace prune {
namespace {

bool are_heatmaps(const Shape& shape) { return std::min(shape.h, shape.w) > 3; }

class KeypointTally final : public Tally {
 public:
  void add(const Tested& image) override {
    if (image.wanted.empty()) return;
    residuals_.add(image.compared());
    are_heatmaps_ = are_heatmaps(image.shape);
    similarity_.begin_image();
    similarity_.add(image.wanted_reading->objects[0], image.reading.objects[0],
                    image.reading.aspect);
    by_image_.push_back(static_cast<float>(similarity_.of_last_image().value_or(-1)));
  }

  void report(Quality& quality) const override {
    if (residuals_.empty()) return;
    residuals_.report(quality);
    quality.divergence = residuals_.relative_error();
    similarity_.report(quality);
    // The mean face is similar to every face.
    if (!are_heatmaps_) return residuals_.judge(quality);
    quality.likeness_by_image = by_image_;
  }

 private:
  Residuals residuals_;
  KeypointSimilarity similarity_;
  std::vector<float> by_image_;
  bool are_heatmaps_ = false;
};

/// The box of the keypoints, as a square. A single one is measured against a side of `least`.
Object object_around(std::vector<Keypoint> points, float least) {
  const auto [left, right] = std::ranges::minmax(points, {}, &Keypoint::x);
  const auto [top, bottom] = std::ranges::minmax(points, {}, &Keypoint::y);
  const float side = std::max({right.x - left.x, bottom.y - top.y, least});
  return {.box = Box::around((left.x + right.x) / 2, (top.y + bottom.y) / 2, side, side),
          .keypoints = std::move(points)};
}

class Heatmaps final : public Values {
 public:
  std::string name() const override { return "keypoints"; }
  Traits traits() const override { return {.is_drawn = true}; }
  std::unique_ptr<Tally> tally(bool) const override { return std::make_unique<KeypointTally>(); }

  Reading read(std::span<const float> answer, const Shape& shape, const Box& frame) const override {
    constexpr float kSmallestObject = 0.5F;
    const auto [low, high] = std::ranges::minmax(answer);
    std::vector<Keypoint> points;
    for (int64_t c = 0; c < shape.c; ++c) {
      const std::span<const float> map = answer.subspan(c * shape.area(), shape.area());
      const int64_t peak = std::ranges::max_element(map) - map.begin();
      const auto share = [](int64_t pixel, int extent) {
        return (static_cast<float>(pixel) + 0.5F) / static_cast<float>(extent);
      };
      points.push_back({(share(peak % shape.w, shape.w) - frame.left) / frame.width(),
                        (share(peak / shape.w, shape.h) - frame.top) / frame.height(),
                        high > low ? (map[peak] - low) / (high - low) : 0});
    }
    return {{object_around(std::move(points), kSmallestObject)}, {}, frame};
  }
};

/// Their units are the model's own secret, so they cannot be drawn.
class Coordinates final : public Values {
 public:
  /// `places` says where each x, y and any third number lie in an answer, in turn.
  Coordinates(std::vector<int64_t> places, int each) : places_(std::move(places)), each_(each) {}

  std::string name() const override { return "keypoints"; }
  std::unique_ptr<Tally> tally(bool) const override { return std::make_unique<KeypointTally>(); }

  Reading read(std::span<const float> answer, const Shape&, const Box& frame) const override {
    std::vector<Keypoint> points;
    for (size_t i = 0; i < places_.size(); i += each_)
      points.push_back({answer[places_[i]], answer[places_[i + 1]]});
    const float least = points.size() == 1 ? std::hypot(points[0].x, points[0].y) : 0;
    return {{object_around(std::move(points), least)}, {}, frame};
  }

 private:
  std::vector<int64_t> places_;
  int each_;
};

std::shared_ptr<const OutputKind> keypoints_in(const Value& output) {
  const Shape& shape = output.shape;
  if (are_heatmaps(shape)) return std::make_shared<Heatmaps>();
  const Form form = output.form.value_or(Form::channels_first(1, shape));
  const int each = form.dims().back() == 3 || shape.size() % 2 == 1 ? 3 : 2;
  if (shape.size() % each != 0)
    refuse("'outputs: keypoints' needs a heatmap for each, or their x and y in turn, not {}",
           to_string(shape));
  return std::make_shared<Coordinates>(offsets_of(form.flat(), {shape.area(), shape.w, 1}), each);
}

std::vector<Answer> claim_keypoints(const Graph& graph, std::vector<ValueId>& leaving) {
  return claim_each(leaving, [&](ValueId value) -> std::optional<Answer> {
    if (graph.values[value].meaning != Meaning::keypoints) return std::nullopt;
    return answer_at(graph, value, value, keypoints_in(graph.values[value]));
  });
}

}  // namespace

const Recogniser kKeypoints{Meaning::keypoints, claim_keypoints};

}  // namespace prune
