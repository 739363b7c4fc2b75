#include "runtime/train/schedule.h"

#include <gtest/gtest.h>

namespace prune::testing {
namespace {

TEST(Schedule, FollowsCaffesPolicies) {
  using Policy = Schedule::Policy;
  const auto rate = [](Policy policy, int iteration) {
    return Schedule{policy, 8, 100, 0.5, 2, 10, {5, 7}}.rate(iteration);
  };
  EXPECT_EQ(rate(Policy::fixed, 50), 8);
  EXPECT_EQ(rate(Policy::step, 9), 8);
  EXPECT_EQ(rate(Policy::step, 20), 2);
  EXPECT_EQ(rate(Policy::exp, 3), 1);
  EXPECT_EQ(rate(Policy::inv, 2), 2);
  EXPECT_EQ(rate(Policy::multistep, 4), 8);
  EXPECT_EQ(rate(Policy::multistep, 7), 2);
  EXPECT_EQ(rate(Policy::poly, 50), 2);
  EXPECT_EQ(rate(Policy::sigmoid, 10), 4);
  EXPECT_DOUBLE_EQ(rate(Policy::cosine, 0), 1.6);
  EXPECT_DOUBLE_EQ(rate(Policy::cosine, 50), 4);
}

}  // namespace
}  // namespace prune::testing
