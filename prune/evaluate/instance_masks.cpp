#include "prune/evaluate/instance_masks.h"

#include <algorithm>
#include <cmath>

namespace prune {
namespace {

constexpr int kMaskSide = 32;
constexpr int kSampledSide = 8;

/// Calls visit(x, y) at the middle of each cell of a grid over the box, row by row.
template <class Visit>
void for_each_cell(const Box& box, int side, Visit visit) {
  const auto middle = [&](int cell) {
    return (static_cast<float>(cell) + 0.5F) / static_cast<float>(side);
  };
  for (int cell = 0; cell < side * side; ++cell)
    visit(std::lerp(box.left, box.right, middle(cell % side)),
          std::lerp(box.top, box.bottom, middle(cell / side)));
}

float sigmoid_of(float logit) { return 1 / (1 + std::exp(-logit)); }

/// In pixels, where a pixel's middle is a whole number.
float within(float fraction, int extent) {
  return std::fmin(std::fmax(fraction * static_cast<float>(extent) - 0.5F, 0.0F),
                   static_cast<float>(extent - 1));
}

}  // namespace

Mask InstanceMasks::mask_of(std::span<const float> answer, std::span<const float> weights,
                            const Box& box) const {
  const auto logit = [&](int64_t row, int64_t column) {
    const int64_t pixel =
        std::min<int64_t>(row, shape_.h - 1) * shape_.w + std::min<int64_t>(column, shape_.w - 1);
    float sum = 0;
    for (int k = 0; k < shape_.c; ++k)
      sum += weights[k] * answer[start_ + k * shape_.area() + pixel];
    return sum;
  };
  Mask mask{kMaskSide, kMaskSide};
  for_each_cell(box, kMaskSide, [&](float across, float down) {
    const float x = within(across, shape_.w);
    const float y = within(down, shape_.h);
    const auto along = [&](int row) {
      return std::lerp(logit(row, static_cast<int>(x)), logit(row, static_cast<int>(x) + 1),
                       x - std::floor(x));
    };
    mask.labels.push_back(
        std::lerp(along(static_cast<int>(y)), along(static_cast<int>(y) + 1), y - std::floor(y)) > 0
            ? 1
            : 0);
  });
  return mask;
}

std::vector<int64_t> InstanceMasks::pixels_in(const Box& box) const {
  std::vector<int64_t> pixels;
  for_each_cell(box, kSampledSide, [&](float x, float y) {
    pixels.push_back(start_ + std::lround(within(y, shape_.h)) * shape_.w +
                     std::lround(within(x, shape_.w)));
  });
  return pixels;
}

float InstanceMasks::logit_at(std::span<const float> answer, std::span<const int> places,
                              int64_t pixel) const {
  float sum = 0;
  for (int k = 0; k < shape_.c; ++k) sum += answer[places[k]] * answer[pixel + k * shape_.area()];
  return sum;
}

void InstanceMasks::add_gradient(std::span<const float> answer, std::span<const int> places,
                                 int64_t pixel, float pull, std::span<float> gradient) const {
  for (int k = 0; k < shape_.c; ++k) {
    gradient[places[k]] += pull * answer[pixel + k * shape_.area()];
    gradient[pixel + k * shape_.area()] += pull * answer[places[k]];
  }
}

double InstanceMasks::loss(const Compared& image, std::span<const int> places, const Box& box,
                           float share, float weight, std::span<float> gradient) const {
  const auto softplus = [](double x) {
    return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  };
  const float each = share / (kSampledSide * kSampledSide);
  double sum = 0;
  for (const int64_t pixel : pixels_in(box)) {
    const float wanted = logit_at(image.wanted, places, pixel);
    const float given = logit_at(image.given, places, pixel);
    sum += softplus(given) - softplus(wanted) - sigmoid_of(wanted) * (given - wanted);
    add_gradient(image.given, places, pixel,
                 weight * each * (sigmoid_of(given) - sigmoid_of(wanted)), gradient);
  }
  return each * sum;
}

void InstanceMasks::add_direction(std::span<const float> answer, std::span<const int> places,
                                  const Box& box, float share, Random& random,
                                  std::span<float> direction) const {
  for (const int64_t pixel : pixels_in(box)) {
    const float p = sigmoid_of(logit_at(answer, places, pixel));
    add_gradient(answer, places, pixel,
                 random.sign() * std::sqrt(share * p * (1 - p)) / kSampledSide, direction);
  }
}

bool covers(const Object& object, float x, float y) {
  const Box& box = object.box;
  return !object.mask.labels.empty() &&
         object.mask.at((x - box.left) / box.width(), (y - box.top) / box.height()) > 0;
}

std::optional<double> mask_overlap(const Object& a, const Object& b) {
  const Box around = box_around({{a.box.left, a.box.top},
                                 {a.box.right, a.box.bottom},
                                 {b.box.left, b.box.top},
                                 {b.box.right, b.box.bottom}});
  int both = 0;
  int either = 0;
  for_each_cell(around, 2 * kMaskSide, [&](float x, float y) {
    both += covers(a, x, y) && covers(b, x, y) ? 1 : 0;
    either += covers(a, x, y) || covers(b, x, y) ? 1 : 0;
  });
  return either > 0 ? std::optional(1.0 * both / either) : std::nullopt;
}

}  // namespace prune
