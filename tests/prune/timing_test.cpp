#include "prune/commands/flags.h"
#include "prune/measure/network_timer.h"
#include "prune/report/timing_tables.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/kernels/kernel_device.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

using kernels::Buffer;
using kernels::Candidate;
using kernels::MatrixView;
using ::testing::HasSubstr;

/// The CPU posing as a GPU whose first choices are faulty in every way.
class FaultyDevice final : public kernels::KernelDevice {
 public:
  DeviceDescription description() const override {
    return {DeviceDescription::Kind::cuda, "faulty"};
  }
  Buffer allocate(int64_t floats) override { return cpu().allocate(floats); }
  float* workspace(int64_t bytes) override {
    return bytes > 1 << 30 ? throw OutOfMemory(bytes) : cpu().workspace(bytes);
  }
  void upload(float* to, std::span<const float> from) override { cpu().upload(to, from); }
  void download(std::span<float> to, const float* from) override { cpu().download(to, from); }
  void launch(const kernels::body::Body& body, const kernels::Views& views) override {
    cpu().launch(body, views);
  }
  void multiply(const MatrixView& result, const MatrixView& a, const MatrixView& b,
                bool add) override {
    cpu().multiply(result, a, b, add);
  }
  void square(const MatrixView& result, const MatrixView& a) override { cpu().square(result, a); }
  double timed(const Execution& execution, const std::function<void()>& work) override {
    return cpu().timed(execution, work);
  }
  int usual_layout(const Shape&, const Execution&) const override {
    return kernels::kChannelsFirst;
  }

  std::vector<Candidate> candidates(const kernels::ConvolutionProblem& problem, const Execution&,
                                    bool) override {
    const Candidate plain = kernels::unfolding_candidate(*this, problem, "plain");
    const auto like_plain = [&](Algorithm algorithm) {
      return Candidate{std::move(algorithm), 1, 1, plain.make};
    };
    return {{{"refusing", "it is Sunday"}},
            like_plain({"huge", "", int64_t{1} << 40}),
            like_plain({"roomy", "", 5000}),
            like_plain({"lean"}),
            {{"idle"}, 1, 1, [] { return std::make_unique<IdlePass>(); }},
            plain};
  }

 private:
  struct IdlePass final : kernels::Pass {
    void run(const kernels::ConvolutionOperands&) override {}
  };

  kernels::KernelDevice& cpu() { return dynamic_cast<kernels::KernelDevice&>(*cpu_); }

  std::unique_ptr<Device> cpu_ = cpu::make_device();
};

class LayerTimer : public ::testing::Test {
 protected:
  LayerTimer() {
    auto faulty = std::make_unique<FaultyDevice>();
    faulty->warn = context_.device->warn;
    context_.device = std::move(faulty);
  }

  NetworkTiming timed() {
    TimingRequest request = timing_request(options_, *context_.device);
    request.whole = request.layer = {0, 0, 2, 2};
    return time_networks({&graph_}, request, context_).front();
  }

  Context context_;
  TimeOptions options_;
  Graph graph_ = chain({3, 6, 6}, {Convolution{4, Window::square(3)}, Activation{}});
};

TEST_F(LayerTimer, MarksWhatCannotRunOrIsWrongAndGoesOn) {
  const NetworkTiming timing = timed();
  for (const Direction direction : kDirections) {
    std::map<std::string, std::string> statuses;
    for (const AlgorithmTiming& algorithm : timing.layers[0].algorithms) {
      if (algorithm.direction == direction) statuses[algorithm.name] = algorithm.status;
      EXPECT_EQ(algorithm.ms.count > 0, algorithm.timed());
    }
    EXPECT_EQ(statuses, (decltype(statuses){{"refusing", "unsupported"},
                                            {"huge", "unsupported"},
                                            {"roomy", "ok"},
                                            {"lean", "ok"},
                                            {"idle", "wrong"},
                                            {"plain", "ok"}}));
  }
  EXPECT_EQ(timing.layers[0].chosen, "roomy");
  EXPECT_THAT(context_.log.warnings().at(0),
              ::testing::AllOf(HasSubstr("out of memory"), HasSubstr("trying roomy")));
  EXPECT_THAT(timing_text(timing), HasSubstr("it is Sunday"));
}

TEST_F(LayerTimer, TimesWhatTheLimitRulesOutWithoutChoosingIt) {
  options_.workspace_limit = "4KiB";
  const NetworkTiming timing = timed();
  const LayerTiming& layer = timing.layers[0];
  EXPECT_EQ(layer.chosen, "lean");
  EXPECT_EQ(layer.heuristic(Limit::obeyed)->name, "lean");
  EXPECT_EQ(layer.heuristic(Limit::lifted)->name, "roomy");
  EXPECT_TRUE(layer.find("roomy")->over_limit && layer.find("roomy")->timed());
  EXPECT_THAT(timing_text(timing), HasSubstr("Fastest, no limit"));
}

TEST_F(LayerTimer, NamesWhatItCannotRunWithTheCostOfItsCopies) {
  graph_.outputs = {graph_.append("proposal", Opaque{"Python", "it is Python"}, {2})};
  const NetworkTiming timing = timed();
  EXPECT_EQ(timing.layers[2].not_run, "it is Python");
  EXPECT_THAT(timing_text(timing), HasSubstr("proposal has no GPU kernel; copying its inputs"));
}

TEST_F(LayerTimer, GpusDefaultToTf32AndSettingsAreChecked) {
  EXPECT_EQ(timing_request(options_, *context_.device).execution.math, Math::tf32);
  options_.math = "fp8";
  EXPECT_REFUSED(timed(), "--math", "fp8");
  options_.math = "fp16";
  Context on_cpu;
  EXPECT_REFUSED(timing_request(options_, *on_cpu.device), "for GPUs");
}

}  // namespace
}  // namespace prune::testing
