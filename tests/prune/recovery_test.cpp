#include "proto/data/arrays.h"
#include "prune/finetune/course.h"
#include "prune/finetune/features.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/graph/parameters.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

class Recovery : public Workbench {};

TEST(Pace, TheStepsFillTheTimeAndASnapshotCanTellThem) {
  const Pace pace{.seconds_of_steps = 1, .steps = 4, .seconds_of_test = 2};
  for (const double seconds : {40.0, 300.0, 7200.0}) {
    const int steps = pace.steps_within(seconds, 10);
    EXPECT_LE(steps / 4.0 + 20, seconds);
    EXPECT_GE(steps / 4.0 + 20, 0.96 * seconds);
    EXPECT_EQ(std::ranges::count(courses_within({0, 1e-3}), steps, &Course::steps), 1);
  }
  EXPECT_EQ(pace.steps_within(-5, 10), 1);
}

TEST_F(Recovery, APlanHasTheStepsThatMinutesCameToAndGivesTheSameModel) {
  const auto report = run("target: {macs: 2}\nfinetune: {minutes: 0.01}");
  const Finetuning recorded = Recipe::load(at("out/plan.yaml")).finetune.value();
  EXPECT_EQ(recorded.minutes, 0);
  EXPECT_EQ(recorded.steps, report["finetune"]["iterations"]);
  CompressOptions again;
  again.recipe = at("out/plan.yaml");
  again.out = at("again");
  compress(again);
  EXPECT_EQ(read_bytes(at("again/pruned.caffemodel")), read_bytes(at("out/pruned.caffemodel")));
}

TEST_F(Recovery, NoNetworkIsWorseOnFreshImagesHoweverFewItLearnsFrom) {
  constexpr double kNoise = 1.01;
  const auto write_images = [&](const std::string& name, int count, uint64_t seed) {
    write_npy(Tensor({count, 3, 8, 8}, random_values(int64_t{count} * 3 * 8 * 8, seed)), at(name));
  };
  write_images("fresh.npy", 1000, 100);
  for (int seed = 0; seed < 20; ++seed) {
    randomise_parameters(net_, seed);
    save_weights(net_, "net");
    const int images = std::array{16, 32, 100, 500}[seed % 4];
    write_images("images.npy", images, seed);
    const auto report = run("target: {macs: 3}\nround_to: 1\ntest_data: fresh.npy\nfinetune: true");
    EXPECT_LE(number(report["compressed"]["kl"]),
              kNoise * number(report["before_finetuning"]["kl"]))
        << "seed " << seed << ", " << images << " images";
  }
}

TEST_F(Recovery, ThoroughIncludesItUnlessItIsTurnedOff) {
  const auto finetunes = [&](const std::string& lines) {
    Recipe::load(folder_.write("r.yaml", lines)).save(at("saved.yaml"));
    return Recipe::load(at("saved.yaml")).finetune.has_value();
  };
  EXPECT_TRUE(finetunes("effort: thorough"));
  EXPECT_FALSE(finetunes("effort: thorough\nfinetune: false"));
  EXPECT_FALSE(finetunes("effort: normal"));
}

TEST_F(Recovery, TheVerdictSuggestsItForALargeLoss) {
  EXPECT_THAT(compress(recipe("target: {macs: 4}\nround_to: 1")).text,
              HasSubstr("finetune: {minutes: "));
}

TEST(FeatureLoss, AFactorForEachChannelCostsNothingAndTheRestComesToTheTotal) {
  const Graph teacher = chain({3, 4, 4}, {Convolution{5, {}}, Convolution{2, {}}});
  const auto device = cpu::make_device();
  const std::vector<float> images = random_values(int64_t{2} * 3 * 16);
  const auto loss_of = [&](const Graph& student) {
    FeatureLoss loss(teacher, student);
    EXPECT_EQ(loss.values(), std::vector{teacher.nodes[0].output()});
    ProgramSpec spec{teacher.inputs, loss.values(), {2}};
    const auto wanted = device->compile(teacher, spec);
    spec.gradients = {spec.outputs, {}, true};
    const auto given = device->compile(student, spec);
    for (Program* program : {wanted.get(), given.get()}) {
      feed(*program, teacher, images);
      program->run();
    }
    loss.observe(*wanted, *given, 2);
    loss.fit(7);
    return loss.learn(*wanted, *given, 2, 1);
  };
  Graph student = teacher;
  for (Parameter& parameter : student.nodes[0].parameters) {
    for (float& value : parameter.tensor.mutable_values()) value *= 3;
  }
  EXPECT_EQ(loss_of(student), 0);
  randomise_parameters(student, 99);
  EXPECT_NEAR(loss_of(student), 7, 1e-6);
}

}  // namespace
}  // namespace prune::testing
