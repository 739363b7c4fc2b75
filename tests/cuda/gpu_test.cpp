// The module on a real GPU.

#include "runtime/cuda/loader.h"
#include "tests/cuda/deployed_test.h"
#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

std::unique_ptr<Device> first_gpu() {
  try {
    return cuda::load_module().make_device(0);
  } catch (const InputError&) {
    return nullptr;
  }
}

/// Winograd and FFT round more than a plain sum does, and TF32 more than this.
constexpr double kGpuTolerance = 1e-4;

INSTANTIATE_TEST_SUITE_P(Cuda, DeviceTest,
                         ::testing::Values(DeviceUnderTest{"cuda", first_gpu, kGpuTolerance},
                                           DeviceUnderTest{"cuda_nhwc", first_gpu, kGpuTolerance,
                                                           true}));

INSTANTIATE_TEST_SUITE_P(Cuda, DeployedTest,
                         ::testing::Values(DeviceUnderTest{"cuda", first_gpu, kGpuTolerance}));

TEST(Gpu, NvmlGivesItsClocks) {
  const auto gpu = first_gpu();
  if (!gpu) GTEST_SKIP() << "there is no cuda device";
  const std::optional<GpuConditions> conditions = gpu->conditions();
  ASSERT_TRUE(conditions);
  EXPECT_GT(conditions->clock_mhz, 0);
  EXPECT_GE(conditions->most_clock_mhz, conditions->clock_mhz);
}

TEST(Gpu, ExportsPropertiesThatThePredictorReads) {
  if (!first_gpu()) GTEST_SKIP() << "there is no cuda device";
  const cuda::Module& module = cuda::load_module();
  const Graph graph = chain({64, 56, 56}, {Convolution{64, Window::square(3, 1, 1)}});
  const auto predictor = module.make_predictor(module.export_properties(0), "exported");
  EXPECT_EQ(predictor->algorithms(graph, graph.nodes[0], {32}).at(0).refusal, "");
}

}  // namespace
}  // namespace prune::testing
