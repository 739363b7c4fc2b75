#pragma once
// How a body's elements are shared among a GPU's threads. These kernels are bound by memory, so a
// thread takes a whole pack wherever the views allow.

#include <algorithm>
#include <climits>

#include "runtime/cuda/packs.h"
#include "runtime/cuda/places.h"
#include "runtime/kernels/bodies.h"

namespace prune::cuda {

namespace body = kernels::body;

/// The work of one thread: one element.
template <class F>
struct ByElement {
  F f;
  kernels::Views views;
  Places places;

  PRUNE_PORTABLE void operator()(uint32_t thread) const {
    const int64_t index = places.index_of(thread);
    if constexpr (body::kIsSum<F>) {
      views[0].data[index] = body::partial_sum(f.term, views, index);
    } else if constexpr (body::SignatureOf<F>::kPositional) {
      body::run_at(f, views, index, places.at(thread));
    } else {
      views[0].store(
          index, body::value_of<body::Stored::either>(f, views, index, places.channel_of(thread)));
    }
  }
};

/// How a kind of body takes packs. One with no `suit` does not.
template <class F, class Stored, class Method = void>
struct Packing {};

template <class F, class Stored>
using PackingOf = Packing<F, Stored, decltype(&F::operator())>;

/// A pointwise body. The long functions would only make long kernels.
template <class F, class Stored, class... Parameters>
  requires(!body::SignatureOf<F>::kPositional && !std::is_base_of_v<body::SkipsPadding, F>)
struct Packing<F, Stored, float (F::*)(Parameters...) const> {
  using Packed = PackedView<Stored>;

  static bool suit(const F&, const kernels::Views& views) {
    constexpr std::array kIsPacked{true, std::is_same_v<Parameters, float>...};
    for (size_t k = 0; k < kIsPacked.size(); ++k) {
      if (kIsPacked[k] && !Packed::suits(views[k])) return false;
    }
    return true;
  }

  PRUNE_PORTABLE static void run(const F& f, const kernels::Views& views, const Places& places,
                                 uint32_t first) {
    run(f, views, places, first, std::index_sequence_for<Parameters...>{});
  }

 private:
  /// Gives the parameter for each element of the pack.
  template <class Parameter>
  PRUNE_PORTABLE static auto operand(const kernels::View& view, const Places& places,
                                     uint32_t first) {
    if constexpr (std::is_same_v<Parameter, float>) {
      return [pack = Packed{view}.load(places.index_of(first))](int k) { return pack[k]; };
    } else {
      return [&view, &places, first](int k) -> Parameter {
        return body::fetch<Parameter, body::Stored::either>(view, 0, places.channel_of(first + k));
      };
    }
  }

  template <class... Operands>
  PRUNE_PORTABLE static Pack<Stored> results(const F& f, const Operands&... operands) {
    return Pack<Stored>::of([&]([[maybe_unused]] int k) { return f(operands(k)...); });
  }

  template <size_t... I>
  PRUNE_PORTABLE static void run(const F& f, const kernels::Views& views, const Places& places,
                                 uint32_t first, std::index_sequence<I...>) {
    Packed{views[0]}.store(places.index_of(first),
                           results(f, operand<Parameters>(views[I + 1], places, first)...));
  }
};

/// A body that does the same for every channel of a pixel.
template <class F, class Stored, class Method>
  requires requires { &F::keeps_channels_together; }
struct Packing<F, Stored, Method> {
  using Packed = PackedView<Stored>;
  static constexpr bool kStoresItself = body::SignatureOf<F>::kStoresItself;

  static bool suit(const F& f, const kernels::Views& views) {
    kernels::View places = views[0];
    if constexpr (kStoresItself) places.halves = Pack<Stored>::kHalves;
    return Packed::suits_by_pixel(places) && Packed::suits_by_pixel(views[1]) &&
           (!kStoresItself || Packed::suits_by_pixel(views[2])) &&
           f.keeps_channels_together(Pack<Stored>::kSize);
  }

  PRUNE_PORTABLE static void run(const F& f, const kernels::Views& views, const Places& places,
                                 uint32_t first) {
    const kernels::At at = places.at(first);
    if constexpr (kStoresItself) {
      f.copy(at, Packed{views[1]}, Packed{views[2]});
    } else if constexpr (std::is_same_v<F, body::Resample>) {
      Packed{views[0]}.store(places.index_of(first),
                             f.in_channel(at, Packed{views[1]}, views[3], views[4]));
    } else {
      Packed{views[0]}.store(places.index_of(first), f.pooled(at, Packed{views[1]}));
    }
  }
};

/// The work of one thread: one pack.
template <class F, class Stored>
struct ByPack {
  F f;
  kernels::Views views;
  Places places;

  PRUNE_PORTABLE void operator()(uint32_t thread) const {
    PackingOf<F, Stored>::run(f, views, places, thread * Pack<Stored>::kSize);
  }
};

/// One of the functions that networks spend time in, with no choice left for each element.
template <Function::Kind Kind>
struct Known {
  PRUNE_PORTABLE float operator()(float x) const { return body::Apply{{}, {Kind}}(x); }
};

template <class Stored, class F, class Start>
bool start_in_packs(const F& f, const kernels::Views& views, const Places& places, int64_t count,
                    Start& start) {
  if constexpr (requires { PackingOf<F, Stored>::suit(f, views); }) {
    constexpr int kSize = Pack<Stored>::kSize;
    if (count % kSize == 0 && places.index_of(0) % kSize == 0 &&
        PackingOf<F, Stored>::suit(f, views)) {
      start(ByPack<F, Stored>{f, views, places}, static_cast<uint32_t>(count / kSize));
      return true;
    }
  }
  return false;
}

/// Calls `start(work, threads)`, which is to call `work` with each number below `threads`, in any
/// order. A view of over `most` elements is started in parts, since places are found in 32 bits.
template <class F, class Start>
void start_threads(const F& f, const kernels::Views& views, Start start, int64_t most = INT_MAX) {
  if constexpr (std::is_same_v<F, body::Apply>) {
    using Kind = Function::Kind;
    if (f.function.kind == Kind::swish)
      return start_threads(Known<Kind::swish>{}, views, start, most);
    if (f.function.kind == Kind::gelu)
      return start_threads(Known<Kind::gelu>{}, views, start, most);
  }
  const kernels::View& whole = views[0];
  const int64_t step = std::max<int64_t>(most / whole.image_size(), 1);
  for (int64_t image = 0; image < whole.batch; image += step) {
    const Places places(whole, static_cast<int>(image));
    const int64_t count = std::min(step, whole.batch - image) * whole.image_size();
    if (!start_in_packs<float>(f, views, places, count, start) &&
        !start_in_packs<uint16_t>(f, views, places, count, start))
      start(ByElement<F>{f, views, places}, static_cast<uint32_t>(count));
  }
}

}  // namespace prune::cuda
