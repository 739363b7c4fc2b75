#include <numeric>

#include "proto/data/arrays.h"
#include "prune/finetune/course.h"
#include "prune/finetune/features.h"
#include "prune/finetune/rate_trial.h"
#include "prune/finetune/step_sizes.h"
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
    EXPECT_EQ(std::ranges::count_if(
                  courses_within({0, 1e-3}),
                  [&](const Course& course) { return course.steps == steps && !course.is_plain; }),
              1);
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

TEST_F(Recovery, TheVerdictSuggestsItForALargeLossOfThinnerLayers) {
  EXPECT_THAT(compress(recipe("target: {macs: 4}\nround_to: 1")).text,
              HasSubstr("finetune: {minutes: "));
}

TEST(RateTrial, TakesTheHighestRateThatGainsAndTriesNoMore) {
  Log log;
  for (const double planted : kTrialRates) {
    const auto loss = [&](double rate) {
      EXPECT_GE(rate, planted);
      return 0.9 * rate / planted;
    };
    EXPECT_EQ(best_rate(loss, 1, log), planted);
  }
  EXPECT_EQ(best_rate([](double) { return kRuinedLoss; }, 1, log), kTrialRates.back());
}

TEST(FeatureLoss, LeavesAnAnswerToItsOwnLoss) {
  Graph graph = chain({3, 4, 4}, {Convolution{5, {}}, Convolution{5, {}}, Convolution{2, {}}});
  graph.outputs = {1, 3};
  EXPECT_EQ(FeatureLoss(graph, graph, {{1, 1}, {2, 2}}).student_values(), std::vector<ValueId>{2});
}

TEST(Features, AreTheEndsOfBlocksAndOfStagesAndWhatTheLastLayerReads) {
  Graph graph = chain({3, 8, 8}, {Convolution{4, {}}, Activation{}, Convolution{4, {}}});
  const ValueId sum = graph.append("sum", Eltwise{}, {2, 3});
  const ValueId block = graph.append("block", Activation{}, {sum});
  const ValueId stage = graph.append("stage", Convolution{4, {}}, {block});
  const ValueId small = graph.append("small", Convolution{4, Window::square(2, 2)}, {stage});
  const ValueId last = graph.append("last", Convolution{4, {}}, {small});
  graph.outputs = {graph.append("answer", Dense{2}, {last})};
  EXPECT_EQ(last_features(graph), std::vector{last});
  EXPECT_EQ(trunk_features(graph), (std::vector{block, stage, last}));
}

/// The loss of the first layer's map, and the gradient of that layer's weight.
std::pair<double, std::vector<float>> feature_loss(const Graph& teacher, const Graph& student,
                                                   double total) {
  const auto device = cpu::make_device();
  const ValueId map = teacher.nodes[0].output();
  FeatureLoss loss(teacher, student, {{map, map}});
  ProgramSpec spec{teacher.inputs, {map}, {2}};
  const auto wanted = device->compile(teacher, spec);
  spec.gradients = {spec.outputs, {}, true};
  const auto given = device->compile(student, spec);
  for (Program* program : {wanted.get(), given.get()}) {
    feed(*program, teacher, random_values(2 * teacher.fed_shape().size()));
    program->run();
  }
  loss.observe(*wanted, *given, 2);
  loss.fit(total);
  const double value = loss.of_batch(*wanted, *given, 2, 1);
  given->backward();
  return {value, given->parameter_gradient(0, 0)};
}

TEST(FeatureLoss, AFactorCostsNothingAndTheRestComesToTheTotalAndDoesNotShrinkTheStudent) {
  const Graph teacher = chain({3, 4, 4}, {Convolution{5, {}, 1, false}, Convolution{2, {}}});
  Graph student = teacher;
  const std::span<float> weights = student.nodes[0].parameters[0].tensor.mutable_values();
  for (float& weight : weights) weight *= 3;
  EXPECT_EQ(feature_loss(teacher, student, 7).first, 0);
  const std::vector<float> noise = random_values(std::ssize(weights), 99);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] += noise[i] / 2;
  const auto [loss, gradient] = feature_loss(teacher, student, 7);
  EXPECT_NEAR(loss, 7, 1e-4);
  EXPECT_GT(std::ranges::max(gradient), 0.1);
  EXPECT_NEAR(std::inner_product(weights.begin(), weights.end(), gradient.begin(), 0.0), 0, 1e-3);
}

TEST_F(Recovery, AWhiteningInvertsTheInputsMomentsAndOnlyLayersBeforeAnErrorStep) {
  // Two channels that are independent, with second moments of 1 and 9.
  std::vector<float> values(size_t{32} * 2 * 64);
  Random(1).fill(values, 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= i / 64 % 2 == 0 ? 1 : 3;
  write_npy(Tensor({32, 2, 8, 8}, values), at("images.npy"));
  net_ = chain({2, 8, 8}, {Convolution{3, {}}, Convolution{3, {}}, Convolution{3, {}}});
  make_model("net", R"(input: "data" input_shape { dim: 1 dim: 2 dim: 8 dim: 8 })" +
                        convolution_text("a", "data", 3));
  const auto device = cpu::make_device();
  const auto sizes_for = [&](double error) {
    return measured_step_sizes(net_, {{1, 0}, {2, error}}, *inputs(), first_indices(32), 8,
                               *device);
  };
  const StepSizes sizes = sizes_for(0.01);
  const float* inverse = sizes.whitenings.at(0).of_channels.data();
  constexpr double kRidge = 0.1 * (1 + 9) / 2;
  EXPECT_NEAR(inverse[0] * (1 + kRidge), 1, 0.25);
  EXPECT_NEAR(inverse[3] * (9 + kRidge), 1, 0.25);
  const auto rate_of = [](const StepSizes& all, int node) {
    return all.student.nodes[node].parameters[0].rate_factor;
  };
  EXPECT_EQ(rate_of(sizes, 0), 0);
  EXPECT_NEAR(rate_of(sizes_for(0.04), 1) / rate_of(sizes, 1), 2, 1e-5);
}

}  // namespace
}  // namespace prune::testing
