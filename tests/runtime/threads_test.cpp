#include "runtime/threads.h"

#include <gtest/gtest.h>
#include <sched.h>

#include "runtime/cpu/processor.h"

namespace prune::testing {
namespace {

TEST(Threads, AHelperKnowsThePoolsSize) {
  const int usual = pool_size();
  adopt_pool_size(usual + 5);
  EXPECT_EQ(in_background(pool_size).get(), usual + 5);
  adopt_pool_size(usual);
}

TEST(Threads, AHelperMayRunOnEveryPinnedProcessor) {
  cpu_set_t allowed{};
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  std::vector<int> processors;
  for (int i = 0; i < CPU_SETSIZE; ++i) {
    if (CPU_ISSET(i, &allowed)) processors.push_back(i);
  }
  pin_threads(processors);
  EXPECT_EQ(in_background(cpu::available_processors).get(), std::ssize(processors));
  EXPECT_EQ(cpu::available_processors(), 1);
  pin_threads({});
  EXPECT_EQ(cpu::available_processors(), std::ssize(processors));
}

}  // namespace
}  // namespace prune::testing
