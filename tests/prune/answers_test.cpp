#include "prune/evaluate/answers.h"

#include "proto/data/arrays.h"
#include "prune/evaluate/instance_masks.h"
#include "prune/evaluate/precision.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Outputs : public Workbench {
 protected:
  static std::string head(const std::string& name, int outputs) {
    return convolution_text(name + "1", "data", 16) + convolution_text(name + "2", name + "1", 4) +
           fmt::format(
               R"(layer {{ name: "{0}" type: "InnerProduct" bottom: "{0}2" top: "{0}" inner_product_param {{ num_output: {1} }} }})",
               name, outputs);
  }
  static std::string softmax_of(const std::string& name) {
    return fmt::format(R"(layer {{ name: "{0}p" type: "Softmax" bottom: "{0}" top: "{0}p" }})",
                       name);
  }
  static ValueId value(const Graph& graph, const char* name) {
    return graph.nodes[graph.find(name)].output();
  }
};

TEST_F(Outputs, EveryHeadIsAnAnswerAndOnlyASoftmaxMakesScores) {
  const Graph graph =
      make_model("net", kInput + head("class", 5) + head("box", 4) + softmax_of("class"));
  const Answers answers = answers_of(graph);
  EXPECT_THAT(answers.values, ElementsAre(value(graph, "class"), value(graph, "box")));
  EXPECT_EQ(answers.all[0].kind->name(), "scores");
  EXPECT_EQ(answers.all[1].kind->name(), "values");
  EXPECT_EQ(answers.classes, value(graph, "class"));
}

/// Of a network whose one output has this meaning and shape.
Answer answer_for(Meaning meaning, const Shape& shape) {
  Graph graph;
  graph.inputs = {graph.add_value("x", {3, 32, 32})};
  const ValueId map = graph.append("map", Resize{.size = {shape.h, shape.w}}, graph.inputs);
  graph.outputs = {graph.append("y", Convolution{shape.c, Window::square(1)}, {map})};
  Value& output = graph.values[graph.outputs[0]];
  output.meaning = meaning;
  output.form = Form::channels_first(1, shape).transposed({0, 2, 3, 1});
  if (meaning == Meaning::detections) graph.detection_layout = "yolox";
  return answers_of(graph).all.front();
}

TEST(OutputKinds, GradientsAreThoseOfFiniteDifferences) {
  const Shape shape{4, 2, 3};
  const std::vector<float> wanted = random_values(shape.size(), 1);
  for (const Meaning meaning :
       {Meaning::scores, Meaning::values, Meaning::tags, Meaning::embeddings}) {
    const auto kind = answer_for(meaning, shape).kind;
    const std::vector<float> given = random_values(shape.size(), 2);
    std::vector<float> gradient(given.size());
    kind->loss({wanted, given, shape}, 2, 3, gradient);
    for (size_t i = 0; i < given.size(); ++i) {
      const auto loss_at = [&](float step) {
        std::vector<float> moved = given;
        moved[i] += step;
        return 3 * kind->divergence({wanted, moved, shape}, 2, 1);
      };
      EXPECT_NEAR(gradient[i], (loss_at(0.01F) - loss_at(-0.01F)) / 0.02, 1e-3) << kind->name();
    }
  }
}

TEST(OutputKinds, BoxesAndMasksHaveTheGradientsOfFiniteDifferences) {
  for (const auto& [name, values, shape, kind, is_guessed] :
       {answer_for(Meaning::detections, {7, 1, 21}), answer_for(Meaning::masks, {3, 4, 5}),
        answer_for(Meaning::masks, {1, 4, 5})}) {
    const std::vector<float> wanted = random_values(shape.size(), 1);
    std::vector<float> given = random_values(shape.size(), 2);
    for (size_t i = 0; i < given.size(); ++i) given[i] = wanted[i] + 0.3F * given[i];
    std::vector<float> gradient(given.size());
    EXPECT_GT(kind->loss({wanted, given, shape}, 1, 1, gradient), 0);
    for (size_t i = 0; i < given.size(); ++i) {
      std::vector<float> above = given;
      std::vector<float> below = given;
      above[i] += 0.004F;
      below[i] -= 0.004F;
      const double slope = (kind->divergence({wanted, above, shape}, 1, 1) -
                            kind->divergence({wanted, below, shape}, 1, 1)) /
                           0.008;
      EXPECT_NEAR(gradient[i], slope, 1e-3 + 0.01 * std::abs(slope)) << kind->name() << " " << i;
    }
  }
}

TEST(InstanceMasks, HaveTheGradientOfFiniteDifferences) {
  const std::vector places{0, 1, 2};
  const InstanceMasks masks(3, {3, 4, 5});
  const Shape shape{63, 1, 1};
  const std::vector<float> wanted = random_values(shape.size(), 1);
  const std::vector<float> given = random_values(shape.size(), 2);
  const auto loss_of = [&](const std::vector<float>& answer, std::vector<float>& gradient) {
    return masks.loss({wanted, answer, shape}, places, {0.1F, 0.2F, 0.8F, 1}, 2, 1, gradient);
  };
  std::vector<float> gradient(given.size());
  std::vector<float> unused = gradient;
  EXPECT_GT(loss_of(given, gradient), 0);
  for (size_t i = 0; i < given.size(); ++i) {
    std::vector<float> above = given;
    std::vector<float> below = given;
    above[i] += 0.01F;
    below[i] -= 0.01F;
    EXPECT_NEAR(gradient[i], (loss_of(above, unused) - loss_of(below, unused)) / 0.02, 1e-3) << i;
  }
}

TEST(Overlaps, OfOrientedBoxesAreOneLessHellingersDistance) {
  const Object lying{.box = {}, .corners = {{-2, -1}, {2, -1}, {2, 1}, {-2, 1}}};
  const Object standing{.box = {}, .corners = {{1, -2}, {1, 2}, {-1, 2}, {-1, -2}}};
  const Object moved{.box = {}, .corners = {{-1, -1}, {3, -1}, {3, 1}, {-1, 1}}};
  EXPECT_FLOAT_EQ(overlap_of(lying, lying), 1);
  // The variances are 16/12 and 4/12.
  EXPECT_NEAR(overlap_of(lying, standing), 1 - std::sqrt(1 - 8.0 / 10), 1e-6);
  EXPECT_NEAR(overlap_of(lying, moved), 1 - std::sqrt(1 - std::exp(-12.0 / 16 / 8)), 1e-6);
}

TEST(Matches, GiveUltralyticsAreaByTrapezoids) {
  const Object left{{0, 0, 0.4F, 1}};
  const Object right{{0.6F, 0, 1, 1}, 0, 0.5F};
  const Object wrong{{0.45F, 0, 0.55F, 1}, 0, 0.7F};
  Matches perfect(kUltralyticsProtocol);
  perfect.add({left, right}, {left, right});
  EXPECT_DOUBLE_EQ(perfect.mean_average_precision(0).value(), 99.5);
  Matches mixed(kUltralyticsProtocol);
  mixed.add({left, wrong, right}, {left, right});
  EXPECT_NEAR(mixed.mean_average_precision(0).value(), 49.5 + 50 * 2.0 / 3, 1e-9);
}

TEST(OutputKinds, TheBoxOfAnEmptyAnchorCountsForNothingAndASmallObjectForMuch) {
  const Answer boxes = answer_for(Meaning::detections, {7, 1, 21});
  const std::vector<float> empty(boxes.shape.size(), -12);
  std::vector<float> moved = empty;
  std::fill_n(moved.begin(), 4 * 21, 3);
  EXPECT_EQ(boxes.kind->divergence({empty, moved, boxes.shape}, 1, 1), 0);

  const Answer masks = answer_for(Meaning::masks, {1, 10, 10});
  std::vector<float> wanted(100, -4);
  wanted[0] = wanted[1] = 4;
  const auto flipping = [&](int pixel) {
    std::vector<float> given = wanted;
    given[pixel] *= -1;
    return masks.kind->divergence({wanted, given, masks.shape}, 1, 1);
  };
  EXPECT_NEAR(flipping(0) / flipping(50), 49, 0.1);
}

TEST_F(Outputs, ThePlannerSacrificesNoHead) {
  make_model("net", kInput + head("box", 4) + head("class", 5) + softmax_of("class"));
  const auto report = run("target: 1.3\nmethods: prune\nround_to: 1\nfinetune: {epochs: 1}");
  EXPECT_GE(number(report["layers"][0]["keep"]), 8);
  EXPECT_LT(report["compressed"]["output_error"].get<double>(), 0.2);
  EXPECT_LT(report["compressed"]["kl"].get<double>(), 0.2);
}

TEST_F(Outputs, AShiftThatNoSoftmaxSeesCountsUnlessTheOutputIsScores) {
  Graph graph = make_model("net", kInput + head("point", 4));
  EXPECT_TRUE(answers_of(graph).all.front().is_guessed);
  // No softmax can see this change.
  for (float& bias : graph.nodes.back().parameters[1].tensor.mutable_values()) bias += 10;
  save_weights(graph, "shifted");
  TestOptions options;
  options.model = options.baseline = at("net.prototxt");
  options.weights = at("shifted.caffemodel");
  options.data = at("images.npy");
  options.outputs = "scores";
  EXPECT_NEAR(nlohmann::json::parse(test(options).json)["kl"].get<double>(), 0, 1e-6);
  options.outputs = "values";
  EXPECT_GT(nlohmann::json::parse(test(options).json)["output_error"].get<double>(), 1);

  EXPECT_TRUE(run("outputs: values\nlayers: {point1: {keep: 8}}")["compressed"]["kl"].is_null());
  EXPECT_THAT(read_bytes(at("out/plan.yaml")), HasSubstr("outputs: values"));
  EXPECT_FALSE(
      answers_of(
          make_model(
              "judged",
              kInput + head("point", 4) +
                  R"(layer { name: "l" type: "EuclideanLoss" bottom: "point" bottom: "point" top: "l" })"))
          .any(&Traits::names_classes));
}

TEST_F(Outputs, ForeignLabelsAreIgnoredInCalibrationAndRefusedAtOnceInTestData) {
  Tensor labels({200});
  labels.mutable_values()[199] = 6;

  write_npy(labels, at("images.labels.npy"));
  EXPECT_REFUSED(run("test_data: images.npy\nlayers: {a: {keep: 6}}"), "images.npy", "label 6",
                 "6 classes");
  EXPECT_FALSE(exists(at("out")));
  write_npy(Tensor({200}, 6.0F), at("images.labels.npy"));
  EXPECT_TRUE(run("layers: {a: {keep: 6}}")["compressed"]["top1"].is_null());
}

}  // namespace
}  // namespace prune::testing
