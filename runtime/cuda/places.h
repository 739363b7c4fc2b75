#pragma once
// Finds an element's place from its number with no division, which takes a GPU dozens of
// instructions.

#include <bit>

#include "runtime/kernels/view.h"

namespace prune::cuda {

/// Divides numbers below 2³¹ by multiplying (Granlund and Montgomery, 1994).
class Divisor {
 public:
  explicit Divisor(int64_t value)
      : value_(static_cast<uint32_t>(value)),
        shift_(std::bit_width(value_ - 1)),
        factor_(static_cast<uint32_t>((((uint64_t{1} << shift_) - value_) << 32) / value_ + 1)) {}

  PRUNE_PORTABLE uint32_t quotient(uint32_t number) const {
    return (static_cast<uint32_t>(uint64_t{number} * factor_ >> 32) + number) >> shift_;
  }

  /// Gives the remainder, and leaves the quotient in `number`.
  PRUNE_PORTABLE int take_from(uint32_t& number) const {
    const uint32_t whole = number;
    number = quotient(whole);
    return static_cast<int>(whole - number * value_);
  }

 private:
  uint32_t value_;
  uint32_t shift_;
  uint32_t factor_;
};

/// The places of a view's elements, with channels first or last, from one of its images on.
class Places {
 public:
  Places(const kernels::View& view, int first_image)
      : lanes_(view.lanes),
        width_(view.shape.w),
        height_(view.shape.h),
        blocks_(view.blocks()),
        run_(view.lanes == 1 ? view.shape.area() : 1),
        channels_(view.shape.c),
        first_image_(first_image),
        first_(first_image * view.image_size()) {}

  PRUNE_PORTABLE int64_t index_of(uint32_t number) const { return first_ + number; }

  PRUNE_PORTABLE kernels::At at(uint32_t number) const {
    const int lane = lanes_.take_from(number);
    const int x = width_.take_from(number);
    const int y = height_.take_from(number);
    // Either the lane or the block is 0.
    const int c = lane + blocks_.take_from(number);
    return {first_image_ + static_cast<int>(number), c, y, x};
  }

  PRUNE_PORTABLE int channel_of(uint32_t number) const {
    number = run_.quotient(number);
    return channels_.take_from(number);
  }

 private:
  Divisor lanes_;
  Divisor width_;
  Divisor height_;
  Divisor blocks_;
  Divisor run_;  ///< How many elements in a row are of one channel.
  Divisor channels_;
  int first_image_;
  int64_t first_;
};

}  // namespace prune::cuda
