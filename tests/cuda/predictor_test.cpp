// The real cuDNN's heuristics, with no GPU.

#include <fmt/core.h>

#include <set>

#include "runtime/cuda/loader.h"
#include "tests/cuda/shipped_profile.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::Field;

class PredictorTest : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      cuda::load_module();
    } catch (const InputError& absent) {
      GTEST_SKIP() << absent.what();
    }
  }

  static std::unique_ptr<Device> predictor(const std::string& gpu) {
    return cuda::load_module().make_predictor(shipped_properties(gpu), gpu);
  }

  static std::vector<Algorithm> ranking(const std::string& gpu, int inputs, int outputs, int size,
                                        const Execution& execution,
                                        Direction direction = Direction::forward) {
    const Graph graph =
        chain({inputs, size, size}, {Convolution{outputs, Window::square(3, 1, 1)}});
    return predictor(gpu)->algorithms(graph, graph.nodes[0], execution, direction);
  }
};

/// Mode A's first engine within `limit`, its notes and its workspace.
std::string first_within(const std::vector<Algorithm>& ranking, int64_t limit) {
  for (const Algorithm& a : ranking) {
    if (a.fallback || !a.refusal.empty() || a.workspace_bytes > limit) continue;
    return fmt::format("{}{}{} {}", a.name, a.tensor_cores ? " tc" : "",
                       a.winograd ? " winograd" : "", a.workspace_bytes);
  }
  return "none";
}

TEST_F(PredictorTest, RanksVggsLayersAsRecordedForThisVersion) {
  const std::string version = predictor("h100")->description().cudnn;
  if (!version.starts_with("9.19.")) GTEST_SKIP() << "the figures are 9.19's, not " << version;
  struct Case {
    const char* gpu;
    bool channels_last;
    int inputs, outputs, size;
    const char *unlimited, *within_8_mib, *within_8_kib;
  };
  const Case cases[] = {
      {"h100", false, 3, 64, 224, "engine_70 0", "engine_70 0", "engine_70 0"},
      {"h100", false, 256, 256, 56, "engine_67 tc 209060107", "engine_70 0", "engine_70 0"},
      {"h100", false, 512, 512, 28, "engine_67 tc 112197779", "none", "none"},
      {"h100", false, 22, 41, 112, "engine_46 tc 109221008", "engine_70 0", "engine_70 0"},
      {"h100", true, 256, 256, 56, "engine_67 tc 1179899", "engine_67 tc 1179899",
       "engine_67_2 tc 131"},
      {"h100", true, 89, 111, 56, "engine_67 tc 82258323", "engine_28 0", "engine_28 0"},
      {"h100", true, 184, 276, 28, "engine_67 tc 131", "engine_67 tc 131", "engine_67 tc 131"},
      {"a100", false, 64, 64, 224, "engine_38 tc 411189264", "engine_12 winograd 409856",
       "engine_28 0"},
      {"a100", false, 512, 512, 14, "engine_41 tc 35129039", "engine_34 1280", "engine_34 1280"},
      {"a100", false, 108, 89, 56, "engine_46 tc 80639312", "engine_34 18944", "engine_28 0"},
      {"t4", false, 3, 64, 224, "engine_30 301184", "engine_30 301184", "engine_28 0"},
      {"t4", false, 512, 512, 28, "engine_12 winograd 26216448", "engine_30 4736",
       "engine_30 4736"},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(fmt::format("{}: {} to {} at {}", test.gpu, test.inputs, test.outputs, test.size));
    const auto ranked =
        ranking(test.gpu, test.inputs, test.outputs, test.size,
                {.batch = 32, .channels_last = test.channels_last, .math = Math::tf32});
    EXPECT_EQ(first_within(ranked, kNoLimit), test.unlimited);
    EXPECT_EQ(first_within(ranked, 8 << 20), test.within_8_mib);
    EXPECT_EQ(first_within(ranked, 8 << 10), test.within_8_kib);
  }
}

TEST_F(PredictorTest, FallbacksFitWhereModeAHasNothing) {
  const Execution execution{.batch = 32, .workspace_limit = 8 << 10, .math = Math::tf32};
  EXPECT_THAT(ranking("h100", 512, 512, 28, execution),
              Contains(::testing::Truly([&](const Algorithm& a) { return execution.allows(a); })));
}

TEST_F(PredictorTest, OffersTensorCoresInEveryDirectionExceptUnderFp32) {
  for (const Direction direction : kDirections) {
    const auto under = [&](Math math) {
      return ranking("a100", 64, 64, 56, {.batch = 32, .math = math}, direction);
    };
    EXPECT_THAT(under(Math::fp32), Each(Field(&Algorithm::tensor_cores, false)));
    EXPECT_EQ(under(Math::fp32).at(0).refusal, "");
    EXPECT_THAT(under(Math::tf32), Contains(Field(&Algorithm::tensor_cores, true)));
    std::set<std::string> names;
    for (const Algorithm& a : under(Math::fp16)) EXPECT_TRUE(names.insert(a.name).second) << a.name;
  }
}

TEST_F(PredictorTest, InHalvesAlignedWidthsAreFusedOnTensorCoresAndOthersArePadded) {
  Execution execution;
  execution.use_halves();
  for (const char* gpu : {"h100", "a100", "t4"}) {
    const auto first = [&](int outputs) {
      const Graph graph =
          chain({64, 28, 28}, {Convolution{outputs, Window::square(3, 1, 1)}, Activation{}});
      return predictor(gpu)->algorithms(graph, graph.nodes[0], execution).at(0);
    };
    const Algorithm aligned = first(64);
    EXPECT_TRUE(aligned.name.ends_with("_fused") && aligned.tensor_cores && !aligned.pads) << gpu;
    EXPECT_EQ(aligned.unfused, "");
    EXPECT_TRUE(first(67).is_worse_placed_than(aligned)) << gpu;
  }
}

TEST_F(PredictorTest, PaddingGoesByTheChannelsOfAGroup) {
  Execution execution{.batch = 32};
  execution.use_halves();
  const auto pads = [&](int channels, int groups) {
    const Graph graph =
        chain({channels, 28, 28}, {Convolution{channels, Window::square(3, 1, 1), groups}});
    return predictor("a100")->algorithms(graph, graph.nodes[0], execution).at(0).pads;
  };
  EXPECT_FALSE(pads(128, 2));
  EXPECT_TRUE(pads(120, 2));
  EXPECT_FALSE(pads(100, 100));
}

TEST_F(PredictorTest, RunsNothing) {
  const auto device = predictor("t4");
  const Graph graph = chain({1, 1, 1}, {Activation{}});
  EXPECT_TRUE(device->predicts_only());
  EXPECT_REFUSED(device->compile(graph, {{0}, {1}}), "'t4'", "can run nothing");
  EXPECT_REFUSED(device->make_gram(1, 1), "can run nothing");
}

TEST_F(PredictorTest, RefusesPropertiesThatCudnnCannotRead) {
  for (const char* json : {"", "not JSON", "{}", R"({"deviceVer": 900})"})
    EXPECT_REFUSED(cuda::load_module().make_predictor(json, "mine"), "cuDNN rejects", "'mine'");
}

}  // namespace
}  // namespace prune::testing
