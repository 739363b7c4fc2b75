#include "runtime/cuda/conditions.h"

#include <gmock/gmock.h>

#include <map>

namespace prune::testing {
namespace {

void* hot_and_shared_gpu(const char* name) {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::map<std::string, void*> functions{
      {"nvmlInit_v2", address(+[] { return 0; })},
      {"nvmlDeviceGetHandleByPciBusId_v2",
       address(+[](const char* pci, void**) { return std::string(pci) == "here" ? 0 : 6; })},
      {"nvmlDeviceGetClockInfo", address(+[](void*, int clock, unsigned* mhz) {
         *mhz = clock == 1 ? 900 : 2600;
         return 0;
       })},
      {"nvmlDeviceGetCurrentClocksThrottleReasons",
       address(+[](void*, unsigned long long* reasons) {
         *reasons = 0x1 | 0x40;  // Idle, and too hot.
         return 0;
       })},
      {"nvmlDeviceGetComputeRunningProcesses_v3", address(+[](void*, unsigned* count, void*) {
         *count = 3;
         return 7;
       })}};
  return functions.contains(name) ? functions.at(name) : nullptr;
}

TEST(Conditions, ComeFromAsMuchOfNvmlAsThereIs) {
  const GpuConditions conditions = cuda::conditions_at("here", hot_and_shared_gpu).value();
  EXPECT_EQ(conditions.clock_mhz, 900);
  EXPECT_EQ(conditions.memory_clock_mhz, 2600);
  EXPECT_EQ(conditions.celsius, 0);
  EXPECT_THAT(conditions.throttled_by, ::testing::ElementsAre("heat"));
  EXPECT_EQ(conditions.other_processes, 2);
  EXPECT_FALSE(cuda::conditions_at("elsewhere", hot_and_shared_gpu));
  EXPECT_FALSE(cuda::conditions_at("here", [](const char*) { return nullptr; }));
}

}  // namespace
}  // namespace prune::testing
