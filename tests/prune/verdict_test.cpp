#include "prune/compress/verdict.h"

#include "prune/evaluate/estimates.h"
#include "prune/evaluate/evaluate.h"
#include "prune/report/verdict.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// Made up: `spread` is the share by which the samples may lie above `ms`.
Measurement samples_from(double ms, double spread, Random random = Random(1)) {
  Measurement measured;
  for (int i = 0; i < 41; ++i) measured.samples_ms.push_back(ms * (1 + spread * random.uniform()));
  measured.summary = summarise(measured.samples_ms);
  return measured;
}

/// Of a classifier that gives the original's class for so many of its images.
Quality agreeing(int same, int images) {
  const auto kind = answers_of(chain({3, 1, 1}, {Dense{2}, Softmax{}})).all.front().kind;
  const std::unique_ptr<Tally> tally = kind->tally(false);
  const std::array<std::vector<float>, 2> scores{{{1, 0}, {0, 1}}};
  for (int image = 0; image < images; ++image)
    tally->add({.given = scores[(image + (image < same ? 0 : 1)) % 2],
                .shape = {2, 1, 1},
                .wanted = scores[image % 2]});
  Quality quality{.images = images};
  tally->report(quality);
  return quality;
}

class Verdicts : public ::testing::Test {
 protected:
  Verdicts() {
    run_.original_costs = run_.costs();
    run_.quality = agreeing(970, 1000);
    run_.check.runtime = "native";
    run_.timing = timing_of(samples_from(6, 0.01), samples_from(2, 0.01));
    run_.target = {{Target::Kind::latency, 2.5}, 2.5, 0, 0, run_.timing};
  }

  Warnings warnings() {
    warn_of(run_, "it", log_);
    return log_.warnings();
  }

  prune::Run run_{{Model({{}, Format::caffe, chain({3, 4, 4}, {Convolution{4, {}}, Dense{5}})})}};
  Log log_;
};

TEST_F(Verdicts, AGoodRunGivesItsFiguresWithIntervalsAndNoWarning) {
  EXPECT_THAT(verdict_text(run_), AllOf(HasSubstr("3.00 times faster (95% interval 2.99 to 3.01)"),
                                        HasSubstr("97.0% (95% interval 95.7 to 97.9)"),
                                        HasSubstr("1,000 test images"), HasSubstr("is met")));
  EXPECT_THAT(warnings(), ElementsAre());
}

TEST_F(Verdicts, AMissedTargetIsAnAlarm) {
  run_.target = {{Target::Kind::latency, 3.1}, 3.1, 0, 0, run_.timing};
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("3.00x, short of the 3.1x")));
  EXPECT_TRUE(log_.has_alarms());
}

TEST_F(Verdicts, ATimingOnABusyMachineGivesNoFigure) {
  Measurement shared = samples_from(2, 0.01);
  shared.preemptions_per_second = 90;
  for (const Measurement& other : {samples_from(2, 3), shared}) {
    run_.timing = timing_of(samples_from(6, 0.01), other);
    run_.target = {{Target::Kind::latency, 1.1}, 1.1, 0, 0, run_.timing};
    EXPECT_THAT(verdict_text(run_), AllOf(HasSubstr("too noisy"), Not(HasSubstr("faster")),
                                          Not(HasSubstr(" ms")), Not(HasSubstr("is met"))));
    EXPECT_TRUE(verdict_json(run_).at("speed_up").is_null());
  }
}

TEST_F(Verdicts, InterruptionsCountByTheTimeThatTheyTake) {
  Measurement interrupted = samples_from(2, 0.01);
  interrupted.preemptions_per_second = 90;
  interrupted.waiting_share = 0.004;
  EXPECT_TRUE(timing_of(samples_from(6, 0.01), interrupted).steady);
  interrupted.waiting_share = 0.3;
  EXPECT_FALSE(timing_of(samples_from(6, 0.01), interrupted).steady);
}

TEST_F(Verdicts, DamageComesFirstAndFewImagesAreNamed) {
  run_.quality = agreeing(17, 20);
  EXPECT_THAT(verdict_text(run_), ::testing::StartsWith("The model is badly damaged."));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("only 85.0% of 20"), HasSubstr("only 20 images")));
  EXPECT_TRUE(log_.has_alarms());
}

TEST_F(Verdicts, PartOfAModelIsNotTakenForTheWhole) {
  Graph graph = run_.model->graph;
  graph.outputs = {graph.append("rest", Opaque{"Python", "it is Python"}, graph.outputs)};
  run_.model = with_graph(run_.model, graph);
  run_.plan.source.input_shape = run_.model.input_shape();
  run_.original_costs = run_.costs();
  EXPECT_THAT(verdict_text(run_),
              AllOf(HasSubstr("The part of the model that can be run"), Not(HasSubstr("is met"))));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("only to the layers that can be run")));
}

RC_GTEST_PROP(Speed, NeverContradictsItsOwnFigures, (uint64_t seed)) {
  Random random(seed);
  const auto any = [&] {
    return samples_from(1 + random.below(3), std::pow(random.uniform(), 3) * 3,
                        random.fork(random.next()));
  };
  const Measurement original = any();
  const Measurement other = any();
  for (const Timing& timing : {timing_of(original, other), paired_timing_of(original, other)}) {
    const double speed_up = timing.speed_up();
    const Speed speed = speed_of(timing);
    RC_ASSERT(timing.low <= speed_up * (1 + 1e-9) && speed_up <= timing.high * (1 + 1e-9));
    RC_ASSERT(speed == Speed::too_noisy ||
              (speed == Speed::faster   ? speed_up > 1
               : speed == Speed::slower ? speed_up < 1
                                        : std::abs(std::log(speed_up)) < 0.3));
  }
}

TEST(Intervals, HoldTheTruthNineteenTimesInTwenty) {
  constexpr int kTrials = 2000;
  Random random(3);
  std::array<int, 2> held{};
  for (int trial = 0; trial < kTrials; ++trial) {
    constexpr int kImages = 200;
    int newly_wrong = 0;
    int newly_right = 0;
    for (int image = 0; image < kImages; ++image) {
      const float draw = random.uniform();
      newly_wrong += draw < 0.07 ? 1 : 0;
      newly_right += draw > 0.97 ? 1 : 0;
    }
    const Quality quality{
        .loss = paired_loss("top-1", newly_wrong, newly_right, kImages),
        .likeness = share_estimate("agreement", 100 - 0.5 * (newly_wrong + newly_right), kImages)};
    for (const auto& [by_labels, truth] : {std::pair{false, 10}, {true, 4}}) {
      const Estimate drop = drop_of(quality, by_labels).value_or(Estimate());
      held[by_labels ? 1 : 0] += drop.low <= truth && truth <= drop.high ? 1 : 0;
    }
  }
  EXPECT_THAT(held,
              ::testing::Each(AllOf(::testing::Gt(0.93 * kTrials), ::testing::Lt(0.97 * kTrials))));
}

}  // namespace
}  // namespace prune::testing
