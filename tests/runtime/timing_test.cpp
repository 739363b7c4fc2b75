#include <gmock/gmock.h>

#include <numeric>

#include "runtime/timing/measure.h"

namespace prune::testing {
namespace {

/// Reports the times that it is given, so that no test depends on a clock.
class ScriptedProgram {
 public:
  ScriptedProgram(char tag, std::string& log, std::vector<double> times)
      : tag_(tag), log_(log), times_(std::move(times)) {}
  double operator()(int repeats) {
    log_ += tag_;
    last_repeats = repeats;
    return repeats * times_[calls_++ % times_.size()];
  }

  int last_repeats = 0;

 private:
  char tag_;
  std::string& log_;
  std::vector<double> times_;
  size_t calls_ = 0;
};

constexpr Patience kUnhurried{.seconds = 1e9, .min_samples = 3, .max_samples = 20};

TEST(Summary, GivesOrderStatistics) {
  const Summary summary = summarise(std::vector<double>{4, 100, 1, 3, 2});
  EXPECT_EQ(summary.count, 5);
  EXPECT_EQ(summary.median, 3);
  EXPECT_EQ(summary.mean, 22);
  EXPECT_EQ(summary.q1, 2);
  EXPECT_EQ(summary.q3, 4);
  EXPECT_EQ(summarise(std::vector<double>{1, 2}).median, 1.5);
  EXPECT_EQ(summarise(std::vector<double>{7}).half_width(), 0);
  EXPECT_EQ(summarise({}).count, 0);
}

TEST(Summary, BoundsTheMedianAsTheBinomialDoes) {
  std::vector<double> samples(100);
  std::iota(samples.begin(), samples.end(), 1);
  const Summary summary = summarise(samples);
  EXPECT_EQ(summary.low, 40);
  EXPECT_EQ(summary.high, 61);
}

TEST(Measure, KeepsWarmUpApartAndTakesTurns) {
  std::string log;
  ScriptedProgram a('a', log, {500, 9, 2, 2, 2});
  ScriptedProgram b('b', log, {3});
  const auto results = measure({std::ref(a), std::ref(b)}, kUnhurried);
  EXPECT_EQ(log, "aabbababab");
  EXPECT_EQ(results[0].first_call_ms, 500);
  EXPECT_THAT(results[0].samples_ms, ::testing::ElementsAre(2, 2, 2));
  EXPECT_EQ(results[1].summary.median, 3);
}

TEST(Measure, GoesOnWhileSamplesDisagree) {
  std::string log;
  ScriptedProgram noisy('a', log, {1, 2});
  EXPECT_EQ(measure({std::ref(noisy)}, kUnhurried)[0].summary.count, kUnhurried.max_samples);
}

TEST(Measure, CancelsASlowSpellThatFallsOnAllAndKeepsOneThingsOwnNoise) {
  std::string log;
  const ScriptedProgram steady('a', log, {2, 2, 4, 4});
  Patience patience = kUnhurried;
  patience.cancel_drift = true;
  const auto results =
      measure({steady, steady, steady, ScriptedProgram('b', log, {2, 3, 4, 6})}, patience);
  EXPECT_NEAR(results[0].summary.half_width(), 0, 1e-9);
  EXPECT_GT(results[3].summary.half_width(), 0.5);
}

TEST(Measure, RepeatsAProgramTooShortForTheTimer) {
  std::string log;
  ScriptedProgram brief('a', log, {0.002});
  EXPECT_DOUBLE_EQ(measure({std::ref(brief)}, kUnhurried)[0].summary.median, 0.002);
  EXPECT_GT(brief.last_repeats, 50);
}

}  // namespace
}  // namespace prune::testing
