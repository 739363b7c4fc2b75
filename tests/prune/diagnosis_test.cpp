#include "prune/explain/diagnosis.h"

#include <numeric>
#include <sstream>

#include "prune/report/explanation.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

const Finding* finding_of(const Diagnosis& diagnosis, const std::string& cause) {
  const auto found = std::find_if(diagnosis.findings.begin(), diagnosis.findings.end(),
                                  [&](const Finding& finding) { return finding.cause == cause; });
  return found == diagnosis.findings.end() ? nullptr : &*found;
}

/// Recorded by scripts/benchmarks/bench_explain.py, in version 1 of the format. Those with times
/// are a CPU's.
TEST(Diagnosis, FindsEachRecordedCauseWhereItWasPlantedAndNotInItsControl) {
  const TemporaryFolder folder;
  std::istringstream lines(
      read_bytes(Path(PRUNE_SOURCE_DIR) / "tests/data/recorded_timings.jsonl"));
  int cases = 0;
  for (std::string line; std::getline(lines, line); ++cases) {
    const Json record = Json::parse(line);
    SCOPED_TRACE(record["cause"].dump() + record["planted"].dump());
    const NetworkTiming original = read_timing(folder.write("a.json", record["original"].dump()));
    const NetworkTiming compressed =
        read_timing(folder.write("b.json", record["compressed"].dump()));
    const Diagnosis diagnosis = diagnose(original, compressed);
    EXPECT_EQ(finding_of(diagnosis, record["cause"]) != nullptr, record["planted"]);
    for (const PairAccount& pair : diagnosis.pairs)
      EXPECT_LE(pair.explained_ms, std::max(pair.measured_ms - pair.promised_ms, 0.0) + 1e-9);
    for (const Finding& finding : diagnose(compressed, compressed).findings)
      EXPECT_FALSE(finding.in_gap) << finding.cause;
  }
  EXPECT_GE(cases, 20);
}

/// No device produced these times.
class SyntheticDiagnosis : public ::testing::Test {
 protected:
  static Summary about(double ms, double noise = 0.002) {
    return {30, ms, ms, ms, ms, ms, ms * (1 - noise), ms * (1 + noise)};
  }

  static LayerTiming layer(const std::string& name, int inputs, int outputs, double ms,
                           int height = 3, int width = 3, int after = -1) {
    LayerTiming timing{name,
                       "Convolution",
                       {inputs, 10, 10},
                       {outputs, 10, 10},
                       100 * height * width * inputs * outputs,
                       0,
                       after,
                       {{height}, {width}},
                       1,
                       "first"};
    timing.algorithms.push_back({{"first"}, Direction::forward, status::kOk, false, about(ms)});
    return timing;
  }

  static NetworkTiming network(std::vector<LayerTiming> layers) {
    NetworkTiming timing{{{DeviceDescription::Kind::cuda, "synthetic"}}, {}};
    timing.layers = std::move(layers);
    for (const LayerTiming& one : timing.layers)
      timing.costs.repeated_macs = timing.costs.conv_macs += one.macs;
    timing.forward.summary = about(timing.layer_sum_ms());
    return timing;
  }

  Diagnosis run() const { return diagnose(network({before_}), network({after_})); }

  double ms_of(const char* cause) const {
    const Diagnosis diagnosis = run();
    return finding_of(diagnosis, cause) != nullptr ? finding_of(diagnosis, cause)->ms : 0;
  }

  // A quarter of the MACs promises 2 ms.
  LayerTiming before_ = layer("c", 64, 64, 8);
  LayerTiming after_ = layer("c", 32, 32, 6);
};

TEST_F(SyntheticDiagnosis, WhatNothingWinsBackIsUnexplained) {
  EXPECT_DOUBLE_EQ(ms_of(cause::kUnexplained), 4);
  EXPECT_THAT(Explanation(network({before_}), network({after_})).verdict(),
              HasSubstr("4.00 times fewer convolution MACs and runs 1.33 times faster"));
  after_ = layer("c", 32, 32, 2);
  EXPECT_TRUE(run().findings.empty());
}

TEST_F(SyntheticDiagnosis, EachMillisecondIsCountedOnce) {
  after_.algorithms.push_back({{"better"}, Direction::forward, status::kOk, false, about(5)});
  after_.algorithms.push_back(
      {{"best", "", 1 << 30}, Direction::forward, status::kOk, true, about(3)});
  after_.experiments.push_back({experiment::kWider, 64, 32, 1, 2 * after_.macs, about(6)});
  EXPECT_DOUBLE_EQ(ms_of(cause::kAlgorithmChanged), 1);
  EXPECT_DOUBLE_EQ(ms_of(cause::kWorkspaceLimit), 2);
  EXPECT_DOUBLE_EQ(ms_of(cause::kChannelPadding), 1);
  EXPECT_DOUBLE_EQ(run().causes.back().second, 0);
  after_.algorithms.back().over_limit = false;
  EXPECT_EQ(ms_of(cause::kWorkspaceLimit), 0);
}

TEST_F(SyntheticDiagnosis, WorkForEachChannelIsToldFromWorkForEachMac) {
  // Planted: t = w/8 + (w/32)², so 4 of the narrow layer's 5 ms, and 8 of the wide one's 12.
  before_ = layer("c", 64, 64, 12);
  after_ = layer("c", 32, 32, 5);
  before_.experiments.push_back({experiment::kDoubled, 128, 128, 1, 4 * before_.macs, about(32)});
  after_.experiments.push_back({experiment::kDoubled, 64, 64, 1, 4 * after_.macs, about(12)});
  EXPECT_DOUBLE_EQ(ms_of(cause::kTooNarrow), 4 - 8.0 / 4);
  after_.experiments.back().ms = about(20);
  EXPECT_EQ(ms_of(cause::kTooNarrow), 0);
}

TEST_F(SyntheticDiagnosis, TimeBetweenLayersIsClaimedOnlyWhereItWasTimedInTurns) {
  NetworkTiming original = network({before_});
  NetworkTiming compressed = network({layer("c", 32, 32, 2)});
  compressed.forward.summary = about(4);
  EXPECT_EQ(finding_of(diagnose(original, compressed), cause::kBetweenLayers), nullptr);
  original.layers_share = compressed.layers_share = about(1);
  EXPECT_EQ(finding_of(diagnose(original, compressed), cause::kBetweenLayers), nullptr);
  compressed.layers_share = about(0.5);
  const Diagnosis diagnosis = diagnose(original, compressed);
  ASSERT_NE(finding_of(diagnosis, cause::kBetweenLayers), nullptr);
  EXPECT_DOUBLE_EQ(finding_of(diagnosis, cause::kBetweenLayers)->ms, 2);
  EXPECT_DOUBLE_EQ(diagnosis.causes.back().second, 0);
}

TEST_F(SyntheticDiagnosis, AMachineThatSlowsAfterTheWholeWasTimedChangesNoCause) {
  after_.algorithms.push_back({{"better"}, Direction::forward, status::kOk, false, about(2)});
  std::vector timings{network({before_}), network({after_})};
  for (NetworkTiming& timing : timings) {
    timing.forward.summary = about(timing.layer_sum_ms() / 2);
    timing.layers_share = about(1);
  }
  cancel_drift_of_layers(timings);
  const Diagnosis diagnosis = diagnose(timings[0], timings[1]);
  EXPECT_DOUBLE_EQ(finding_of(diagnosis, cause::kAlgorithmChanged)->ms, 2);
  EXPECT_DOUBLE_EQ(diagnosis.causes.back().second, 0);
}

TEST_F(SyntheticDiagnosis, AFaultThatTheOriginalSharesIsNoCause) {
  before_.algorithms.push_back({{"better"}, Direction::forward, status::kOk, false, about(4)});
  after_.algorithms.push_back({{"better"}, Direction::forward, status::kOk, false, about(5)});
  EXPECT_EQ(ms_of(cause::kAlgorithmChanged), 0);
}

TEST_F(SyntheticDiagnosis, SlowerIsClaimedOnlyBeyondTheNoise) {
  after_ = layer("c", 32, 32, 9);
  EXPECT_TRUE(run().pairs[0].slower);
  after_.algorithms[0].ms = about(9, 0.2);
  EXPECT_FALSE(run().pairs[0].slower);
}

TEST_F(SyntheticDiagnosis, NamesLayersThatLeaveTheGpuOrSufferDenormals) {
  EXPECT_EQ(ms_of(cause::kCpuFallback), 0);
  after_.copy_ms = 3;
  EXPECT_EQ(ms_of(cause::kCpuFallback), 3);
  after_.experiments.push_back({experiment::kDenormals, 32, 32, 1, after_.macs, about(6.1)});
  EXPECT_EQ(ms_of(cause::kDenormals), 0);
  after_.experiments[0].ms = about(60);
  EXPECT_EQ(ms_of(cause::kDenormals), 54);
}

TEST_F(SyntheticDiagnosis, EachOfAGpusCausesNeedsItsExperiment) {
  const auto won_by = [&](const char* cause, const Experiment& proof) {
    after_.experiments.clear();
    EXPECT_EQ(ms_of(cause), 0) << cause;
    after_.experiments = {proof};
    return ms_of(cause);
  };
  after_.unfused = "activation";
  EXPECT_DOUBLE_EQ(
      won_by(cause::kLostFusion, {experiment::kBare, 32, 32, 1, after_.macs, about(4.5)}), 1.5);
  EXPECT_DOUBLE_EQ(
      won_by(cause::kPartialWave, {experiment::kShorter, 32, 32, 1, after_.macs / 2, about(2)}), 2);
  EXPECT_EQ(
      won_by(cause::kPartialWave, {experiment::kShorter, 32, 32, 1, after_.macs / 2, about(4)}), 0);
  EXPECT_DOUBLE_EQ(won_by(cause::kLaunchBound, {experiment::kLaunch, 1, 1, 1, 1, about(1)}), 1);
  const Experiment wider{experiment::kWider, 64, 32, 1, 2 * after_.macs, about(6)};
  EXPECT_EQ(won_by(cause::kTensorCores, wider), 0);
  after_.algorithms[0].pads = true;
  EXPECT_DOUBLE_EQ(won_by(cause::kTensorCores, wider), 3);

  after_.experiments = {{experiment::kStreaming, 64, 64, 1, 0, about(3)}};
  NetworkTiming streaming = network({after_});
  streaming.roofline = {1e6, 1e6};
  const Diagnosis diagnosis = diagnose(network({before_}), streaming);
  EXPECT_NEAR(finding_of(diagnosis, cause::kMemoryBound)->ms, 3, 1e-3);
  EXPECT_TRUE(finding_of(diagnosis, cause::kMemoryBound)->proved);
}

TEST_F(SyntheticDiagnosis, AGpusConditionsAreSavedAndNamed) {
  NetworkTiming timing = network({before_});
  timing.execution.use_halves();
  timing.conditions = {900, 1800, 2600, 88, {"heat"}, 2};
  const TemporaryFolder folder;
  const NetworkTiming saved =
      read_timing(folder.write("a.json", json_document(to_json(timing), {})));
  EXPECT_TRUE(saved.execution.halves);
  const std::vector<Finding> findings = conditions_of(saved, "model");
  EXPECT_THAT(findings.at(0).evidence, HasSubstr("heat held the GPU at 900 of 1800 MHz"));
  EXPECT_EQ(findings.at(1).cause, cause::kGpuShared);
}

TEST_F(SyntheticDiagnosis, JitterHasItsPeriodAndItsCompanion) {
  NetworkTiming timing = network({before_});
  for (int i = 0; i < 50; ++i) {
    timing.forward.samples_ms.push_back(i % 10 == 3 ? 40 : 8);
    timing.forward.events.push_back({0.01 * i, i % 2 == 0, true, i % 10 == 3});
  }
  EXPECT_THAT(conditions_of(timing, "model").at(0).evidence,
              HasSubstr("every 10 iterations (100.0 ms), and coincide with throttling."));
}

TEST_F(SyntheticDiagnosis, PairsByNameOrElseByPosition) {
  const std::vector original{layer("c1", 8, 8, 1), layer("c10", 8, 8, 1, 3, 3, 0),
                             layer("last", 8, 8, 1, 1, 1, 1)};
  for (const auto& names :
       std::vector<std::vector<std::string>>{{"c1", "c10_V", "c10_H", "c10_P", "last"},
                                             {"c1", "c10_V", "c10_H", "c10", "last"},
                                             {"p", "q", "r", "s", "t"},
                                             {"last", "c1", "x", "y", "z"}}) {
    const std::vector compressed{layer(names[0], 8, 8, 1), layer(names[1], 8, 4, 1, 3, 1, 0),
                                 layer(names[2], 4, 4, 1, 1, 3, 1),
                                 layer(names[3], 4, 8, 1, 1, 1, 2),
                                 layer(names[4], 8, 8, 1, 1, 1, -1)};
    std::vector<std::vector<int>> parts;
    for (const Pair& pair : pair_layers(original, compressed)) parts.push_back(pair.parts);
    EXPECT_EQ(parts, (std::vector<std::vector<int>>{{0}, {1, 2, 3}, {4}})) << names[1];
  }
}

}  // namespace
}  // namespace prune::testing
