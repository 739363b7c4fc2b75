#include "runtime/cpu/cpu_device.h"

#include "runtime/cpu/processor.h"
#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Cpu, DeviceTest,
                         ::testing::Values(DeviceUnderTest{"cpu", cpu::make_device}));

TEST(CpuDevice, OffersGemmLastWithCaffesWorkspace) {
  const Graph graph = chain({16, 10, 10}, {Convolution{16, Window::square(3)}});
  const auto algorithms = cpu::make_device()->algorithms(graph, graph.nodes[0], {});
  EXPECT_EQ(algorithms.back().name, "gemm");
  EXPECT_EQ(algorithms.back().workspace_bytes, 16 * 9 * 8 * 8 * 4);
}

TEST(CpuDevice, TheFixedRuleTakesWinogradOnlyWhereItSavesArithmetic) {
  const auto first_choice = [](const Shape& input, const Window& window) {
    const Graph graph = chain(input, {Convolution{64, window}});
    return cpu::make_device()->algorithms(graph, graph.nodes[0], {})[0].name;
  };
  EXPECT_EQ(first_choice({64, 56, 56}, Window::square(3, 1, 1)), "winograd");
  EXPECT_EQ(first_choice({64, 56, 56}, Window::square(3, 2, 1)), "direct");
  EXPECT_EQ(first_choice({64, 56, 56}, {}), "direct");
  // Off x86, oneDNN has no vectorised kernel to put against it.
  EXPECT_EQ(first_choice({3, 56, 56}, Window::square(3, 1, 1)),
            cpu::vector_instructions() == "neon" ? "winograd" : "direct");
}

TEST(CpuDevice, AddsInsideAConvolutionOnlyOverATermThatIsSpent) {
  Graph graph = residual_blocks({19, 9, 9}, 1);
  const auto is_fused = [&] {
    return cpu::make_device()
               ->compile(graph, {graph.inputs, graph.outputs})
               ->algorithm_of(graph.find("sum0")) == Program::kFused;
  };
  EXPECT_TRUE(is_fused());
  graph.outputs.push_back(graph.append("late", Activation{}, {graph.nodes[0].output()}));
  EXPECT_FALSE(is_fused());
}

TEST(CpuDevice, RecordsTheThreadsItWasGiven) {
  const auto device = cpu::make_device();
  const int before = device->description().threads;
  cpu::use_threads(3);
  EXPECT_EQ(device->description().threads, 3);
  cpu::use_threads(before);
}

#if defined(__x86_64__) || defined(__aarch64__)
TEST(CpuDevice, FlushesDenormalsOnlyOnRequestAndOnlyWhileItRuns) {
  const Graph graph = chain({1, 1, 1}, {Activation{Activation::Kind::relu, 1e-10F}});
  for (const bool flush : {false, true}) {
    const auto device = cpu::make_device();
    const auto program =
        device->compile(graph, {graph.inputs, graph.outputs, {.flush_denormals = flush}});
    program->write(0, std::vector<float>{-1e-30F});
    program->run();
    EXPECT_EQ(read_value(*program, graph, 1, 1)[0] == 0, flush);
    const volatile float tiny = 1e-30F;
    EXPECT_GT(tiny * 1e-10F, 0);
  }
}
#endif

}  // namespace
}  // namespace prune::testing
