#pragma once
// A body is the arithmetic of one element, written once for every device. A device loops over the
// first of its views, and the parameters of the body's call operator take the following ones:
//
//   float        that view's element at the same place, in the same layout
//   Channel      that view's value for the element's channel
//   const View&  the whole view
//   At           (first, and taking no view) the element's place
//
// What it returns is stored in the first view. A body that returns nothing stores for itself, and
// the first view only gives the places. A body with `keeps_channels_together(count)` can also take
// that many channels of a pixel at once, where it says so.

#include <type_traits>
#include <utility>
#include <variant>

#include "runtime/kernels/positional.h"
#include "runtime/kernels/reductions.h"

namespace prune::kernels::body {

/// Sums a pointwise body over the images and pixels of the second view, for each channel. The first
/// view is C×P×1: it takes P partial sums for each channel, and the CPU takes only P = 1.
template <class Term>
struct Sum {
  Term term;
};

using Body =
    std::variant<Fill, Broadcast, Scaled, Combine, Product, Maximum, WhereEqual, Shift, Stretch,
                 StretchAndShift, Rectify, RectifyBackward, Squash, SquashBackward, Clamp,
                 ClampBackward, Round, HardSwish, HardSwishBackward, Resample, Leak, LeakBackward,
                 StoredAverage, InverseDeviation, NormaliseBackward, DivideByPower, Regularise,
                 AverageSquare, AdamStep, CopyChannels, Unfold, Fold, Patch, Pool, PoolBackward,
                 NeighbourSum, SoftmaxAlong, SoftmaxBackward, Standardise, StandardiseBackward,
                 Total, TotalShare, TotalBackward, Spread, Apply, ApplyBackward, Operate,
                 OperateBackward, CopyPixels, Gather, Drop, AddToTotals, Sum<Scaled>, Sum<Product>,
                 Sum<SquaredDeviation>, Sum<LeakSlopeGradient>>;

/// A loop that knows its views to hold floats can be vectorised.
enum class Stored { floats, either };

template <class Parameter, Stored As>
PRUNE_PORTABLE Parameter fetch(const View& view, int64_t index, int c) {
  if constexpr (std::is_same_v<Parameter, float>) {
    return As == Stored::floats ? view.data[index] : view.load(index);
  } else if constexpr (std::is_same_v<Parameter, Channel>) {
    return {view.data[c]};
  } else {
    return view;  // NOLINT(bugprone-return-const-ref-from-parameter): callers pass no temporary.
  }
}

template <class Method>
struct Signature;

template <class F, class... Parameters>
struct Signature<float (F::*)(Parameters...) const> {
  static constexpr bool kPositional = false;
  static constexpr bool kByChannel =
      std::is_base_of_v<SkipsPadding, F> || (std::is_same_v<Parameters, Channel> || ...);
  using Indices = std::index_sequence_for<Parameters...>;

  template <Stored As, size_t... I>
  PRUNE_PORTABLE static float call(const F& f, [[maybe_unused]] const Views& views,
                                   [[maybe_unused]] int64_t index, [[maybe_unused]] int c,
                                   std::index_sequence<I...>) {
    return f(fetch<Parameters, As>(views[I + 1], index, c)...);
  }
};

template <class F, class Result, size_t Count>
struct PositionalSignature {
  static constexpr bool kPositional = true;
  static constexpr bool kStoresItself = std::is_void_v<Result>;
  using Indices = std::make_index_sequence<Count>;

  template <size_t... I>
  PRUNE_PORTABLE static Result call(const F& f, const Views& views, At at,
                                    std::index_sequence<I...>) {
    return f(at, views[I + 1]...);
  }
};

template <class F, class... Operands>
struct Signature<float (F::*)(At, Operands...) const>
    : PositionalSignature<F, float, sizeof...(Operands)> {};
template <class F, class... Operands>
struct Signature<void (F::*)(At, Operands...) const>
    : PositionalSignature<F, void, sizeof...(Operands)> {};

template <class F>
using SignatureOf = Signature<decltype(&F::operator())>;

/// A pointwise body's value at `index`, which is in channel `c`.
template <Stored As = Stored::floats, class F>
PRUNE_PORTABLE float value_of(const F& f, const Views& views, int64_t index, int c) {
  return SignatureOf<F>::template call<As>(f, views, index, c, typename SignatureOf<F>::Indices{});
}

/// Runs a positional body for the element at `index`, whose place is `at`.
template <class F>
PRUNE_PORTABLE void run_at(const F& f, const Views& views, int64_t index, At at) {
  using S = SignatureOf<F>;
  const bool padding = kHasVectorLayouts && at.c >= views[0].shape.c;
  if constexpr (S::kStoresItself) {
    if (!padding) S::call(f, views, at, typename S::Indices{});
  } else {
    views[0].store(index, padding ? 0 : S::call(f, views, at, typename S::Indices{}));
  }
}

/// What a Sum stores at `index`.
template <class Term>
PRUNE_PORTABLE float partial_sum(const Term& term, const Views& views, int64_t index) {
  const View& terms = views[1];
  const int parts = views[0].shape.h;
  const int c = static_cast<int>(index / parts);
  const int64_t area = terms.shape.area();
  float total = 0;
  for (int64_t i = index % parts; i < terms.batch * area; i += parts) {
    total += value_of(term, views,
                      terms.offset(static_cast<int>(i / area), c) + i % area * terms.lanes, c);
  }
  return total;
}

template <class F>
constexpr bool kIsSum = false;
template <class Term>
constexpr bool kIsSum<Sum<Term>> = true;

}  // namespace prune::kernels::body
