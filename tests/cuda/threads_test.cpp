// How a GPU's threads find and share their elements, against plain loops.

#include "runtime/cuda/threads.h"

#include <gtest/gtest.h>

#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using kernels::View;
namespace body = kernels::body;

TEST(Divisor, DividesEveryNumberBelowTwoToThe31) {
  Random random(1);
  for (int bits = 0; bits < 31; ++bits) {
    for (const uint32_t value : {1U << bits, (2U << bits) - 1, (1U << bits) + bits / 2}) {
      const cuda::Divisor divisor(value);
      const uint32_t last = INT_MAX / value * value;
      std::vector<uint32_t> numbers{0, value - 1, value, last - 1, last, INT_MAX};
      for (const int some : random.choose(20, 1 << 16)) numbers.push_back(some * 32749U);
      for (const uint32_t number : numbers) {
        uint32_t quotient = number;
        ASSERT_EQ(divisor.take_from(quotient), number % value) << number << " " << value;
        ASSERT_EQ(quotient, number / value);
      }
    }
  }
}

/// Three images of seeded values, `skew` floats past an aligned address.
struct Filled {
  Filled(const Shape& shape, int layout, int skew, uint64_t seed)
      : memory(3 * shape.size() + skew), view(View::of(memory.data() + skew, 3, shape, layout)) {
    const std::vector<float> values = random_values(view.size(), seed);
    for (int64_t i = 0; i < view.size(); ++i) view.store(i, values[i]);
  }

  std::vector<float> values() const {
    std::vector<float> all(view.size());
    for (int64_t i = 0; i < view.size(); ++i) all[i] = view.load(i);
    return all;
  }

  std::vector<float> memory;
  View view;
};

/// Returns how many threads it took.
template <class F>
int64_t run_on_host(const F& f, const kernels::Views& views, int64_t most) {
  int64_t all = 0;
  const auto start = [&](const auto& work, uint32_t threads) {
    all += threads;
    while (threads-- > 0) work(threads);
  };
  cuda::start_threads(f, views, start, most);
  return all;
}

/// Calls check(layout, skew, most elements in a launch, elements for each thread).
template <class Check>
void for_each_way(Check check) {
  for (const int layout : {kernels::kChannelsFirst, kernels::kChannelsLast, kernels::kHalvesLast}) {
    for (const int64_t most : {int64_t{INT_MAX}, int64_t{1}}) {
      check(layout, 0, most, layout == kernels::kHalvesLast ? 8 : 4);
      check(layout, 1, most, 1);
    }
  }
}

template <class Visit>
void for_each_place(const View& view, Visit visit) {
  const auto [c, h, w] = view.shape;
  for (int i = 0; i < view.size(); ++i)
    visit(kernels::At{i / w / h / c, i / w / h % c, i / w % h, i % w});
}

TEST(Threads, APackMayCrossChannelsAndPixels) {
  for_each_way([](int layout, int skew, int64_t most, int each) {
    const Filled x({3, 4, 2}, layout, 0, 1);
    const Filled y(x.view.shape, layout, skew, 2);
    std::vector<float> offsets{1, 2, 3};
    EXPECT_EQ(run_on_host(body::Shift{}, {y.view, x.view, View::vector(offsets.data(), 3)}, most),
              x.view.size() / each);
    for_each_place(y.view, [&](kernels::At at) {
      EXPECT_NEAR(y.view.load(at), x.view.load(at) + offsets[at.c], 4e-3);
    });
  });
}

TEST(Threads, PoolsAndCopiesAPixelsChannelsTogether) {
  for_each_way([](int layout, int skew, int64_t most, int each) {
    if (layout == kernels::kChannelsFirst) each = 1;
    const Filled x({16, 4, 6}, layout, skew, 1);
    const Filled y({16, 2, 3}, layout, 0, 2);
    EXPECT_EQ(run_on_host(body::Pool{Window::square(2, 2), true}, {y.view, x.view}, most),
              y.view.size() / each);
    for_each_place(y.view, [&](kernels::At at) {
      float peak = -INFINITY;
      for (int tap = 0; tap < 4; ++tap)
        peak =
            std::max(peak, x.view.load({at.image, at.c, 2 * at.y + tap / 2, 2 * at.x + tap % 2}));
      EXPECT_EQ(y.view.load(at), peak);
    });
    for (const int to : {8, 3}) {
      const Filled joined({24, 4, 6}, layout, 0, 3);
      const Filled expected({24, 4, 6}, layout, 0, 3);
      const View places{nullptr, 3, x.view.shape, x.view.lanes};
      EXPECT_EQ(run_on_host(body::CopyChannels{to, 0}, {places, joined.view, x.view}, most),
                x.view.size() / (to == 8 ? each : 1));
      for_each_place(x.view, [&](kernels::At at) {
        expected.view.store({at.image, at.c + to, at.y, at.x}, x.view.load(at));
      });
      EXPECT_EQ(joined.values(), expected.values());
    }
  });
}

}  // namespace
}  // namespace prune::testing
