// The double rejects what it claims to, or the other tests on it would prove little.

#include "runtime/cuda/engines.h"
#include "runtime/cuda/launch.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/named_algorithms.h"
#include "tests/cuda/double/double.h"
#include "tests/cuda/shipped_profile.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

#define EXPECT_MISUSE(statement, fault) \
  EXPECT_THAT([&] { statement; },       \
              ::testing::ThrowsMessage<pretend::Misuse>(::testing::HasSubstr(fault)))

class Strictness : public ::testing::Test {
 protected:
  static int fresh_machine() {
    pretend::machine() = {shipped_properties("h100"), false};
    return 0;
  }

  cuda::Gpu gpu_{fresh_machine()};
  kernels::Buffer a_ = cuda::allocate_bytes(gpu_, 4096);
  kernels::Buffer b_ = cuda::allocate_bytes(gpu_, 4096);
  kernels::Buffer c_ = cuda::allocate_bytes(gpu_, 4096);
  std::vector<float> host_ = std::vector<float>(1024, 7);
};

TEST_F(Strictness, RejectsAShortStaleOrHostWorkspaceInBothApis) {
  const kernels::ConvolutionProblem problem{
      Direction::forward, 1, {8, 8, 8}, {8, 6, 6}, Window::square(3), 1, false, false, 1, 1};
  for (const auto& methods : {cuda::named_algorithms(gpu_, problem, Math::tf32),
                              cuda::bare_engines({&gpu_}, problem, Math::tf32)}) {
    const auto method =
        std::ranges::max(methods, {}, [](const auto& m) { return m.algorithm.workspace_bytes; });
    const int64_t bytes = method.algorithm.workspace_bytes;
    const auto run = [&](float* workspace) {
      method.call({a_.get(), b_.get(), c_.get(), workspace});
    };
    kernels::Buffer enough = cuda::allocate_bytes(gpu_, bytes);
    float* const pointer = enough.get();
    run(pointer);
    EXPECT_MISUSE(method.call({host_.data(), b_.get(), c_.get(), pointer}), "tensor is not device");
    enough = nullptr;
    EXPECT_MISUSE(run(pointer), "workspace was freed");
    EXPECT_MISUSE(run(cuda::allocate_bytes(gpu_, bytes - 1).get()), "workspace runs past");
    EXPECT_MISUSE(run(host_.data()), "workspace is not device memory");
    EXPECT_MISUSE(run(nullptr), "workspace is not device memory");
  }
}

TEST_F(Strictness, RejectsAKernelOutsideDeviceMemoryOrTheStream) {
  const auto fill = [&](float* data, int size, cudaStream_t stream) {
    cuda::launch_elements(kernels::body::Fill{0}, {kernels::View::vector(data, size)}, stream);
  };
  fill(a_.get(), 1024, gpu_.stream());
  EXPECT_MISUSE(fill(a_.get() + 1, 1024, gpu_.stream()), "runs past");
  EXPECT_MISUSE(fill(host_.data(), 1, gpu_.stream()), "not device memory");
  EXPECT_MISUSE(fill(a_.get(), 0, gpu_.stream()), "empty launch");
  EXPECT_MISUSE(fill(a_.get(), 1, nullptr), "outside the device's stream");
}

TEST_F(Strictness, RejectsAWrongLeadingDimension) {
  const auto multiply = [&](int lda, int ldb, int ldc) {
    cublasSgemm(gpu_.cublas(), CUBLAS_OP_T, CUBLAS_OP_N, 2, 3, 4, &cuda::kOne, a_.get(), lda,
                b_.get(), ldb, &cuda::kZero, c_.get(), ldc);
  };
  multiply(4, 4, 2);
  EXPECT_MISUSE(multiply(2, 4, 2), "leading dimension");
  EXPECT_MISUSE(multiply(4, 3, 2), "leading dimension");
  EXPECT_MISUSE(multiply(4, 4, 3), "leading dimension");
}

TEST_F(Strictness, RejectsAWrongDataTypeAndAMisalignedPointer) {
  constexpr int kHalves = kernels::kHalvesLast;
  const kernels::ConvolutionProblem problem{Direction::forward,
                                            1,
                                            {8, 8, 8},
                                            {8, 6, 6},
                                            Window::square(3),
                                            1,
                                            false,
                                            false,
                                            kHalves,
                                            kHalves};
  const auto fill = [&](int layout) {
    cuda::launch_elements(kernels::body::Fill{1},
                          {kernels::View::of(a_.get(), 1, {8, 8, 9}, layout)}, gpu_.stream());
  };
  for (const auto& methods : {cuda::named_algorithms(gpu_, problem, Math::tf32),
                              cuda::bare_engines({&gpu_}, problem, Math::tf32)}) {
    const kernels::Buffer workspace =
        cuda::allocate_bytes(gpu_, methods[0].algorithm.workspace_bytes);
    const auto run = [&](float* x) { methods[0].call({x, b_.get(), c_.get(), workspace.get()}); };
    fill(kHalves);
    run(a_.get());
    EXPECT_MISUSE(run(a_.get() + 1), "misaligned tensor");
    fill(kernels::kChannelsLast);
    EXPECT_MISUSE(run(a_.get()), "wrong data type");
  }
}

TEST_F(Strictness, RejectsAnAllocationAWaitAndAStalePointerInAGraph) {
  EXPECT_MISUSE(gpu_.captured([&] { cuda::allocate_bytes(gpu_, 4); }), "allocation inside");
  EXPECT_MISUSE(gpu_.captured([&] { gpu_.wait(); }), "wait inside");
  const auto graph = gpu_.captured([&] { cudaMemsetAsync(a_.get(), 0, 4, gpu_.stream()); });
  EXPECT_EQ(cudaGraphLaunch(graph.get(), gpu_.stream()), cudaSuccess);
  a_ = nullptr;
  EXPECT_MISUSE(cudaGraphLaunch(graph.get(), gpu_.stream()), "graph's memory was freed");
}

TEST_F(Strictness, CopiesLandOnlyAtAWait) {
  cudaMemsetAsync(a_.get(), 0, 4, gpu_.stream());
  cudaMemcpyAsync(host_.data(), a_.get(), 4, cudaMemcpyDeviceToHost, gpu_.stream());
  EXPECT_EQ(host_[0], 7);
  EXPECT_MISUSE(cudaFree(a_.get()), "queued work");
  gpu_.wait();
  EXPECT_EQ(host_[0], 0);
  EXPECT_MISUSE(cudaMemcpyAsync(b_.get(), a_.get(), 4, cudaMemcpyDeviceToHost, gpu_.stream()),
                "host's side");
}

TEST_F(Strictness, RejectsReadingAnUnfinishedEvent) {
  const auto event = cuda::create(cudaEventCreate, cudaEventDestroy, "creating an event");
  float milliseconds = 0;
  cudaEventRecord(event.get(), gpu_.stream());
  EXPECT_MISUSE(cudaEventElapsedTime(&milliseconds, event.get(), event.get()), "unfinished");
  gpu_.wait();
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event.get(), event.get()), cudaSuccess);
}

}  // namespace
}  // namespace prune::testing
