// The CUDA device's logic, on the double.

#include "runtime/cuda/cuda_device.h"

#include <dlfcn.h>

#include "runtime/cpu/cpu_device.h"
#include "runtime/cuda/profiles.h"
#include "runtime/kernels/kernel_device.h"
#include "runtime/self_check.h"
#include "tests/cuda/deployed_test.h"
#include "tests/cuda/double/double.h"
#include "tests/cuda/shipped_profile.h"
#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using pretend::machine;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::unique_ptr<Device> pretend_device(bool memory_pool) {
  machine() = {shipped_properties("h100"), memory_pool};
  return cuda::make_device(0);
}

INSTANTIATE_TEST_SUITE_P(
    CudaDouble, DeviceTest,
    ::testing::Values(DeviceUnderTest{"pool_nchw", [] { return pretend_device(true); }},
                      DeviceUnderTest{"no_pool_nhwc", [] { return pretend_device(false); }, 2e-5,
                                      true}));

INSTANTIATE_TEST_SUITE_P(CudaDouble, DeployedTest,
                         ::testing::Values(DeviceUnderTest{"pool",
                                                           [] { return pretend_device(true); }}));

std::vector<std::string> failures_on(Device& device) {
  std::vector<std::string> names;
  for (const KernelCheck& check : self_check(device, *cpu::make_device())) {
    if (!check.failure.empty()) names.push_back(check.name);
  }
  return names;
}

TEST(SelfCheck, NamesAWrongKernelAWrongAlgorithmAndOneThatIsRefused) {
  const auto device = pretend_device(true);
  EXPECT_THAT(failures_on(*device), ElementsAre());
  machine().wrong_hard_swish = true;
  EXPECT_THAT(failures_on(*device), ElementsAre("HardSwish", "HardSwish in halves"));
  machine().wrong_hard_swish = false;
  machine().wrong_results = 1;
  const std::vector<std::string> wrong = failures_on(*device);
  ASSERT_EQ(wrong.size(), 1);
  machine().convolution_failures = {CUDNN_STATUS_NOT_SUPPORTED};
  EXPECT_EQ(failures_on(*device), wrong);

  cuda::bar_algorithm(*device, wrong[0]);
  const Graph graph = chain({8, 6, 6}, {Convolution{8, Window::square(3, 1, 1)}});
  EXPECT_NE(device->compile(graph, {{0}, {1}, {2, wrong[0]}})->algorithm_of(0), wrong[0]);
}

/// The parameter is whether there is a memory pool.
class CudaOnDouble : public ::testing::TestWithParam<bool> {
 protected:
  CudaOnDouble() {
    device_->warn = [this](const std::string& warning) { warnings_.push_back(warning); };
  }

  ~CudaOnDouble() override {
    device_ = nullptr;
    EXPECT_EQ(pretend::live_allocations(), 0);
  }

  kernels::KernelDevice& device() { return dynamic_cast<kernels::KernelDevice&>(*device_); }

  std::vector<Algorithm> algorithms(const Execution& execution,
                                    Direction direction = Direction::forward) {
    return device_->algorithms(graph_, graph_.nodes[0], execution, direction);
  }

  /// Checks the result, and says which algorithm gave it.
  std::string run(const Execution& execution) {
    const auto program = device_->compile(graph_, {{0}, {1}, execution});
    const std::vector<float> input = random_values(graph_.shape(0).size());
    program->write(0, input);
    program->run();
    EXPECT_LT(
        relative_error(read_value(*program, graph_, 1, 1), reference_forward(graph_, input, 1)[1]),
        2e-5);
    return program->algorithm_of(0);
  }

  std::unique_ptr<Device> device_ = pretend_device(GetParam());
  /// The double ranks winograd_nonfused, winograd and fft_tiling first, with 16128, 13824 and 16384
  /// bytes of workspace.
  Graph graph_ = chain({8, 8, 8}, {Convolution{8, Window::square(3)}});
  std::vector<std::string> warnings_;
};

INSTANTIATE_TEST_SUITE_P(Pool, CudaOnDouble, ::testing::Bool());

TEST_P(CudaOnDouble, ListsTheRankedThenTheRefusedThenEnginesThenIm2col) {
  const std::vector<Algorithm> all = algorithms({});
  std::vector<std::string> named(8);
  for (size_t i = 0; i < named.size(); ++i) named[i] = all.at(i).name;
  EXPECT_THAT(named, ElementsAre("winograd_nonfused", "winograd", "fft_tiling", "fft", "gemm",
                                 "implicit_precomp_gemm", "implicit_gemm", "direct"));
  EXPECT_TRUE(all[0].winograd && !all[0].fft && all[2].fft && !all[2].winograd);
  EXPECT_THAT(all[7].refusal, HasSubstr("CUDNN_STATUS_NOT_SUPPORTED_SHAPE"));
  EXPECT_THAT(all.at(8).name, ::testing::StartsWith("engine_"));
  EXPECT_EQ(all.back().name, "im2col");
  EXPECT_TRUE(all.back().plain);
  EXPECT_EQ(device_->description().memory_pool, GetParam());
}

TEST_P(CudaOnDouble, KeepsItsWorkspaceAndGrowsItUnderQueuedWork) {
  const auto use = [&](int floats) {
    float* workspace = device().workspace(4 * floats);
    device().launch(kernels::body::Fill{1}, {kernels::View::vector(workspace, floats)});
    return workspace;
  };
  const float* first = use(100);
  EXPECT_EQ(use(10), first);
  EXPECT_EQ(use(100), first);
  EXPECT_EQ(machine().allocations, 1);
  use(101);
  EXPECT_EQ(machine().allocations, 2);
  EXPECT_EQ(pretend::live_allocations(), 1);
  machine().largest_allocation = 1000;
  EXPECT_THROW(use(1000), OutOfMemory);
  EXPECT_NO_THROW(use(50));
}

TEST_P(CudaOnDouble, AnEarlierProgramSurvivesTheWorkspacesGrowth) {
  const auto small = device_->compile(graph_, {{0}, {1}, {1, "implicit_precomp_gemm"}});
  small->write(0, random_values(512));
  small->run();
  const std::vector<float> before = read_value(*small, graph_, 1, 1);
  EXPECT_EQ(run({1, "fft"}), "fft");
  small->run();
  EXPECT_EQ(read_value(*small, graph_, 1, 1), before);
}

TEST_P(CudaOnDouble, OutOfMemoryFallsToTheNextAlgorithmAndSaysSo) {
  machine().largest_allocation = 15000;
  EXPECT_EQ(run({}), "winograd");
  EXPECT_THAT(warnings_, ElementsAre(AllOf(HasSubstr("'n0'"), HasSubstr("winograd_nonfused"),
                                           HasSubstr("out of memory for 16128 bytes"))));
  EXPECT_THROW(run({.algorithm = "fft", .insist = Direction::forward}), Unsupported);
}

TEST_P(CudaOnDouble, AFailedRunFallsToTheNextAlgorithmAndSaysSo) {
  machine().convolution_failures = {CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH,
                                    CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
                                    CUDNN_STATUS_EXECUTION_FAILED_CUDART};
  EXPECT_EQ(run({}), "fft");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("ARCH_MISMATCH"), HasSubstr("ALLOCATION_FAILED"),
                                     HasSubstr("trying fft")));
  machine().convolution_failures = {CUDNN_STATUS_NOT_SUPPORTED};
  EXPECT_THROW(run({.algorithm = "gemm", .insist = Direction::forward}), Unsupported);
  machine().convolution_failures.assign(7, CUDNN_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(run({}), "im2col");
}

TEST_P(CudaOnDouble, ASpoiltGpuEndsTheRun) {
  const auto program = device_->compile(graph_, {{0}, {1}});
  machine().convolution_failures = {CUDNN_STATUS_EXECUTION_FAILED};
  machine().spoilt = true;
  EXPECT_THAT([&] { program->run(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("EXECUTION_FAILED")));
  EXPECT_THAT(warnings_, ElementsAre());
}

TEST_P(CudaOnDouble, HonoursTheWorkspaceLimit) {
  EXPECT_EQ(run({.workspace_limit = 16128}), "winograd_nonfused");
  EXPECT_EQ(run({.workspace_limit = 16127}), "winograd");
  EXPECT_EQ(run({.algorithm = "fft", .workspace_limit = 0}), "implicit_gemm");
  EXPECT_EQ(machine().convolutions.back().workspace_bytes, 0);
}

TEST_P(CudaOnDouble, RoundsNoMoreThanTheMathAllows) {
  for (const Math math : {Math::fp32, Math::tf32, Math::fp16}) {
    machine().convolutions.clear();
    for (const Direction direction : kDirections) {
      for (const Algorithm& algorithm : algorithms({.math = math}, direction)) {
        EXPECT_FALSE(math == Math::fp32 && algorithm.tensor_cores) << algorithm.name;
        if (!algorithm.refusal.empty()) continue;
        const Execution execution{
            .algorithm = algorithm.name, .insist = direction, .repeatable = false, .math = math};
        const auto program = device_->compile(graph_, {{0}, {1}, execution, {{1}, {0}, true}});
        program->run();
        program->backward();
      }
    }
    const auto any = [](bool pretend::ConvolutionCall::* flag) {
      return std::ranges::any_of(machine().convolutions, flag);
    };
    EXPECT_EQ(any(&pretend::ConvolutionCall::tensor_cores), math != Math::fp32);
    EXPECT_EQ(any(&pretend::ConvolutionCall::half), math == Math::fp16);
  }
}

TEST_P(CudaOnDouble, NamedAlgorithmsRefuseATensorOfTwoToThe31Elements) {
  graph_ = chain({64, 224, 224}, {Convolution{64, Window::square(3, 1, 1)}});
  EXPECT_EQ(algorithms({668}).at(0).refusal, "");
  for (const Algorithm& algorithm : algorithms({669})) {
    if (algorithm.plain || algorithm.name.starts_with("engine")) continue;
    EXPECT_THAT(algorithm.refusal, HasSubstr("NOT_SUPPORTED")) << algorithm.name;
  }
}

TEST_P(CudaOnDouble, SumsManyTermsInTwoStagesOutsideTheWorkspace) {
  std::vector<float> values(2 * 5000 * 3);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 3 + i % 2);
  float* workspace = device().workspace(4 * std::ssize(values));
  device().upload(workspace, values);
  const kernels::Buffer totals = device().allocate(3);
  device().launch(kernels::body::Sum<kernels::body::Scaled>{{2}},
                  {kernels::View::vector(totals.get(), 3),
                   kernels::View::of(workspace, 2, {3, 50, 100}, kernels::kChannelsLast)});
  device().launch(kernels::body::Fill{0}, {kernels::View::vector(totals.get(), 0)});
  EXPECT_EQ(machine().launches, 2);
  std::vector<float> sums(3);
  device().download(sums, totals.get());
  EXPECT_THAT(sums, ElementsAre(10000, 30000, 50000));
  std::vector<float> after(values.size());
  device().download(after, workspace);
  EXPECT_EQ(after, values);
}

TEST_P(CudaOnDouble, ExportsPropertiesThatPredictItsEngines) {
  const Execution execution{.batch = 32, .math = Math::tf32};
  const std::string json = cuda::export_properties(0);
  EXPECT_TRUE(json.starts_with('{') && json.ends_with('}')) << json;
  const auto predicted =
      cuda::make_predictor(json, "exported")->algorithms(graph_, graph_.nodes[0], execution);
  const std::vector<Algorithm> all = algorithms(execution);
  ASSERT_EQ(all.size(), 8 + predicted.size() + 1);
  for (size_t i = 0; i < predicted.size(); ++i) EXPECT_EQ(all[8 + i].name, predicted[i].name);
}

TEST_P(CudaOnDouble, FusesABlockBindsItOnceAndReplaysIt) {
  graph_ = residual_blocks({8, 6, 6}, 1);
  const auto program =
      device_->compile(graph_, {graph_.inputs, graph_.outputs, deployed_in(true, 1)});
  machine().convolutions.clear();
  program->run();
  EXPECT_EQ(
      std::ranges::max(machine().convolutions, {}, &pretend::ConvolutionCall::fused_operations)
          .fused_operations,
      3);
  EXPECT_EQ(program->algorithm_of(graph_.find("sum0")), Program::kFused);
  const pretend::Machine before = machine();
  program->timed_run(5);
  EXPECT_EQ(machine().graph_launches, before.graph_launches + 5);
  EXPECT_EQ(machine().launches, before.launches);
  EXPECT_EQ(machine().variant_packs, before.variant_packs);

  Execution launched = deployed_in(true, 1);
  launched.cuda_graph = false;
  const auto other = device_->compile(graph_, {graph_.inputs, graph_.outputs, launched});
  other->timed_run(2);
  const int packs = machine().variant_packs;
  other->timed_run(5);
  EXPECT_EQ(machine().variant_packs, packs);
}

TEST_P(CudaOnDouble, KeepsTheFastestEngineThatIsRightForLaterRuns) {
  const TemporaryFolder cache;
  graph_ = chain({16, 8, 8}, {Convolution{16, Window::square(3)}, Activation{}});
  const auto winner = [&](std::deque<float> times, int wrong_results) {
    device_ = nullptr;
    device_ = pretend_device(GetParam());
    device_->cache_folder = cache.path();
    machine().times = std::move(times);
    machine().wrong_results = wrong_results;
    const Algorithm first = algorithms(deployed_in(true, 1)).at(0);
    EXPECT_EQ(first.name, "measured");
    return first.configuration;
  };
  const auto forget = [&] { std::filesystem::remove(cache.path() / "engines.tsv"); };
  const std::string first = winner({}, 0);
  EXPECT_THAT(first, ::testing::ContainsRegex("engine_[0-9]+_fused [0-9]+="));
  forget();
  // Each is timed three times.
  const std::string second = winner({2, 2, 2, 0.5}, 0);
  EXPECT_NE(second, first);
  EXPECT_EQ(winner({}, 0), second);
  EXPECT_TRUE(machine().convolutions.empty());
  forget();
  EXPECT_EQ(winner({}, 1), second);
  graph_ = chain({16, 8, 8}, {Convolution{16, Window::square(3)}});
  winner({}, 0);
  EXPECT_FALSE(machine().convolutions.empty()) << "another fusion is another problem";
}

TEST_P(CudaOnDouble, SaysWhatNoEngineFuses) {
  // Only an engine that is compiled on a GPU takes a swish.
  graph_ = chain({8, 8, 8}, {Convolution{8, Window::square(3)}, Function{Function::Kind::swish}});
  EXPECT_EQ(device_->compile(graph_, {graph_.inputs, graph_.outputs, deployed_in(true, 1)})
                ->unfused_in(0),
            "activation");
}

TEST_P(CudaOnDouble, CompilesOnlyEnginesThatItTimesAndNoneTwice) {
  // With no driver's library, cuDNN offers no such engine.
  const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
  for (const Operator& op : std::vector<Operator>{Function{Function::Kind::swish},
                                                  Activation{Activation::Kind::hard_swish}}) {
    graph_ = chain({16, 8, 8}, {Convolution{16, Window::square(3)}, op});
    Execution execution = deployed_in(true, 1);
    execution.repeatable = true;
    machine().compilations = 0;
    algorithms(execution);
    EXPECT_EQ(machine().compilations, 0);
    execution.repeatable = false;
    algorithms(execution);
    EXPECT_EQ(machine().compilations > 0, has_driver);
    // Eight of the fullest fusion, and three of each of the others.
    EXPECT_LE(std::exchange(machine().compilations, 0), 8 + 3 + 3);
    algorithms(execution);
    EXPECT_EQ(machine().compilations, 0);
  }
}

TEST_P(CudaOnDouble, KeptValuesNeverCrossToTheHost) {
  const auto program = device_->compile(graph_, {{0}, {0, 1}, {3}});
  const std::vector<float> images = random_values(2 * graph_.shape(0).size());
  program->write(0, images);
  const auto kept = program->keep(0, 2);
  program->write(0, random_values(3 * graph_.shape(0).size(), 2));
  program->restore(0, *kept);
  EXPECT_EQ(machine().bytes_to_host, 0);
  std::vector<float> expected = images;
  expected.resize(3 * graph_.shape(0).size());
  EXPECT_EQ(read_value(*program, graph_, 0, 3), expected);
  EXPECT_EQ(machine().bytes_to_host, 4 * std::ssize(expected));
}

TEST_P(CudaOnDouble, SoftmaxAndGlobalPoolingRunInCudnn) {
  graph_ = chain({5, 4, 3}, {Pooling{Pooling::Kind::max, {}, true}, Softmax{}});
  EXPECT_LT(error_of_three_runs(*device_->compile(graph_, {graph_.inputs, graph_.outputs, {2}}),
                                graph_, 2),
            1e-6);
  EXPECT_EQ(machine().reductions, 6);
  EXPECT_EQ(machine().launches, 0);
}

TEST_P(CudaOnDouble, AColdRunTimesEachRepeatApart) {
  machine().times = {2, 3, 4};
  EXPECT_EQ(device_->compile(graph_, {{0}, {1}, {.cold_cache = true}})->timed_run(3), 9);
}

TEST(CudaStart, SaysWhyThereIsNoGpu) {
  machine() = {.driver_version = 0};
  EXPECT_REFUSED(cuda::make_device(0), "no NVIDIA driver");
  machine() = {.driver_version = 11040};
  EXPECT_REFUSED(cuda::make_device(0), "too old", "CUDA 11.4");
  machine() = {.gpus = 0};
  EXPECT_REFUSED(cuda::make_device(0), "finds no GPU");
  EXPECT_REFUSED(cuda::export_properties(0), "finds no GPU");
  machine() = {.gpus = 2};
  EXPECT_REFUSED(cuda::make_device(2), "no GPU 2", "has 2");
  EXPECT_REFUSED(cuda::make_device(-1), "no GPU -1");
}

}  // namespace
}  // namespace prune::testing
