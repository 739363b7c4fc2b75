#pragma once

#include "prune/evaluate/output_kind.h"

namespace prune {

/// The masks of a detector's objects. Each is the sigmoid of a weighted sum of prototypes, which
/// are maps of the whole input. Boxes are in fractions of the input.
class InstanceMasks {
 public:
  /// `start` says where the prototypes begin in an answer.
  InstanceMasks(int64_t start, const Shape& shape) : start_(start), shape_(shape) {}

  Mask mask_of(std::span<const float> answer, std::span<const float> weights, const Box& box) const;

  // `places` are those of one anchor's weights in the answer.
  /// Returns `share` times the mean KL divergence of the pixels in the box, and adds `weight` times
  /// its gradient.
  double loss(const Compared& image, std::span<const int> places, const Box& box, float share,
              float weight, std::span<float> gradient) const;
  /// Adds a random direction whose covariance is the curvature of that.
  void add_direction(std::span<const float> answer, std::span<const int> places, const Box& box,
                     float share, Random& random, std::span<float> direction) const;

 private:
  /// An even sample of the box, as places in the first prototype.
  std::vector<int64_t> pixels_in(const Box& box) const;
  float logit_at(std::span<const float> answer, std::span<const int> places, int64_t pixel) const;
  /// Adds `pull` times the gradient of that logit.
  void add_gradient(std::span<const float> answer, std::span<const int> places, int64_t pixel,
                    float pull, std::span<float> gradient) const;

  int64_t start_;
  Shape shape_;
};

/// The IoU of two objects' masks. None if both are empty.
std::optional<double> mask_overlap(const Object& a, const Object& b);

/// Whether an object's mask covers this place in the picture.
bool covers(const Object& object, float x, float y);

}  // namespace prune
