#pragma once
// Sixteen bytes of neighbouring values, which a GPU moves in one instruction.

#include "runtime/kernels/pointwise.h"

namespace prune::cuda {

/// `Stored` is float, or uint16_t for halves. The values are always held as floats.
template <class Stored>
struct Pack {
  static constexpr int kSize = 16 / sizeof(Stored);
  static constexpr bool kHalves = sizeof(Stored) == 2;

  float values[kSize];

  /// Of `make(0)`, `make(1)` and so on.
  template <class Make>
  PRUNE_PORTABLE static Pack of(Make make) {
    Pack pack;
    for (int k = 0; k < kSize; ++k) pack.values[k] = make(k);
    return pack;
  }

  Pack() = default;
  PRUNE_PORTABLE explicit Pack(float all) : Pack(of([all](int) { return all; })) {}

  PRUNE_PORTABLE float operator[](int k) const { return values[k]; }

  PRUNE_PORTABLE friend Pack operator+(const Pack& a, const Pack& b) {
    return of([&](int k) { return a[k] + b[k]; });
  }
  PRUNE_PORTABLE friend Pack operator*(float factor, const Pack& a) {
    return of([&](int k) { return factor * a[k]; });
  }
  PRUNE_PORTABLE friend Pack larger(const Pack& a, const Pack& b) {
    return of([&](int k) { return kernels::body::larger(a[k], b[k]); });
  }
};

/// A view that is read and written a pack at a time.
template <class Stored>
struct PackedView : kernels::View {
  using Values = Pack<Stored>;
  struct alignas(16) Bits {
    Stored values[Values::kSize];
  };

  static bool suits(const View& view) {
    return view.halves == Values::kHalves && reinterpret_cast<uintptr_t>(view.data) % 16 == 0;
  }
  /// Whether each pack is of one pixel, too.
  static bool suits_by_pixel(const View& view) {
    return suits(view) && view.lanes == view.shape.c && view.lanes % Values::kSize == 0;
  }

  PRUNE_PORTABLE Values load(int64_t index) const {
    const Bits bits = *bits_at(index);
    return Values::of([&](int k) {
      if constexpr (Values::kHalves) {
        return from_half(bits.values[k]);
      } else {
        return bits.values[k];
      }
    });
  }

  PRUNE_PORTABLE void store(int64_t index, const Values& pack) const {
    Bits bits;
    for (int k = 0; k < Values::kSize; ++k) {
      if constexpr (Values::kHalves) {
        bits.values[k] = to_half(pack[k]);
      } else {
        bits.values[k] = pack[k];
      }
    }
    *bits_at(index) = bits;
  }

  PRUNE_PORTABLE Values load(kernels::At at) const { return load(pixel_of(at) * lanes + at.c); }
  PRUNE_PORTABLE void store(kernels::At at, const Values& pack) const {
    store(pixel_of(at) * lanes + at.c, pack);
  }

 private:
  PRUNE_PORTABLE Bits* bits_at(int64_t index) const {
    return reinterpret_cast<Bits*>(reinterpret_cast<Stored*>(data) + index);
  }
  constexpr int64_t pixel_of(kernels::At at) const {
    return int64_t{at.image * shape.h + at.y} * shape.w + at.x;
  }
};

}  // namespace prune::cuda
