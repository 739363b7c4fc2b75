#include "prune/commands/flag_values.h"
#include "prune/plan/complete.h"
#include "prune/recipe/yaml.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

class RecipeTest : public ::testing::Test {
 protected:
  Recipe read(const std::string& text, const std::vector<std::string>& settings = {}) const {
    return Recipe::load(folder_.write("r.yaml", text), settings);
  }

  std::vector<Dial> resolve(const std::string& text) const {
    return dials_of(read(text), original_);
  }

  Original original_ = original_of(chain({3, 8, 8}, {Convolution{64, Window::square(3)},
                                                     Convolution{16, Window::square(3)}, Dense{4}}),
                                   false);
  TemporaryFolder folder_;
};

TEST_F(RecipeTest, PathsAreRelativeToTheRecipeUnlessSet) {
  const Recipe recipe = read("model: a/m.prototxt\ndata: d\nweights: random", {"data=mine"});
  EXPECT_EQ(recipe.source.model, folder_.path() / "a/m.prototxt");
  EXPECT_EQ(recipe.source.data, "mine");
  EXPECT_EQ(recipe.source.weights, "random");
}

TEST_F(RecipeTest, SettingsReachNestedKeysAndLayersWithDots) {
  const Recipe recipe = read("target: {macs: 4x}\nlayers: {a: &same {keep: 3}, b: *same}",
                             {"methods=[prune]", "layers.features.0.keep=5", "layers.a.keep=4"});
  EXPECT_EQ(recipe.target->value, 4);
  EXPECT_FALSE(recipe.methods.spatial);
  std::map<std::string, int> keeps;
  for (const LayerRule& rule : recipe.layers) keeps[rule.pattern] = rule.keep;
  EXPECT_EQ(keeps, (std::map<std::string, int>{{"a", 4}, {"b", 3}, {"features.0", 5}}));
}

TEST_F(RecipeTest, RefusalsNameTheLineTheKeyAndTheCause) {
  EXPECT_REFUSED(read("seed: 1\ntraget: {macs: 2}"), "r.yaml:2", "'traget'",
                 "did you mean 'target'");
  EXPECT_REFUSED(read("calibration:\n  imges: 5"), "r.yaml:2", "calibration.imges", "'images'");
  EXPECT_REFUSED(read("target: {macs: 0.5}"), "target.macs", "1 or more");
  EXPECT_REFUSED(read("round_to: 2.5"), "round_to", "whole number");
  EXPECT_REFUSED(read("select: laso"), "did you mean 'lasso'");
  EXPECT_REFUSED(read("seed: 1\nseed: 2"), "r.yaml:2", "twice");
  EXPECT_REFUSED(read("layers: {a: [1"), "r.yaml:", "not valid YAML");
  EXPECT_REFUSED(read("preprocess: {std: 0}"), "preprocess.std", "zero");
  EXPECT_REFUSED(read("input_shape: 3x224"), "input_shape", "3x224x224");
  EXPECT_REFUSED(read("format_version: 99\nnovelty: 1"), "newer version");
  EXPECT_REFUSED(read("seed: 1", {"target.mac=2"}), "--set", "'macs'");
  EXPECT_REFUSED(read("seed: 1", {"seed"}), "KEY=VALUE");
}

TEST_F(RecipeTest, AWrittenRecipeReadsBackWhateverItsLayersAreCalled) {
  Recipe recipe = read(
      "model: m\nseed: 18446744073709551615\nselect: lasso\npreprocess: {color: bgr, resize: [4, "
      "5], mean: [0.1, 2, 3], std: 7}");
  for (const char* name : {"null", "1", "a: b", "#x", "\"q\\", "<<", "*", "caf\xe9", "é\n"})
    recipe.layers.push_back({name, false, 2, 3, 0});
  for (const size_t length : {1100, 600})
    recipe.layers.push_back({std::string(length, '"'), false, 1});
  const Recipe again = read(to_yaml(recipe));
  EXPECT_EQ(to_yaml(again), to_yaml(recipe));
  for (size_t i = 0; i < recipe.layers.size(); ++i)
    EXPECT_EQ(again.layers.at(i).pattern, recipe.layers[i].pattern);
  EXPECT_EQ(again.source.preprocess->mean[0], 0.1F);
}

TEST_F(RecipeTest, PlannedWidthsAreRoundedAndExplicitOnesAreNot) {
  const std::vector<Dial> dials =
      resolve("target: {macs: 2}\nround_to: 16\nlayers: {n1: {keep: 7}}");
  const auto of_size = [](int size) { return ::testing::Field(&Choice::size, size); };
  EXPECT_THAT(dials[1].choices,
              ::testing::ElementsAre(of_size(16), of_size(32), of_size(48), of_size(64)));
  EXPECT_THAT(dials[2].choices, ::testing::ElementsAre(of_size(7)));
}

TEST_F(RecipeTest, ASavedRecipeKeepsWhatGuidesThePlanner) {
  read(
      "target: {latency: 2.5, runtime: caffe, batch: 8, table: t.json}\nmethods: "
      "[prune]\nround_to: 3\ntiming: false")
      .save(folder_.path() / "saved.yaml");
  const Recipe again = Recipe::load(folder_.path() / "saved.yaml");
  const Target target = again.target.value_or(Target{});
  EXPECT_EQ(
      std::tuple(target.kind, target.value, target.runtime, target.batch, target.table.filename()),
      std::tuple(Target::Kind::latency, 2.5, "caffe", 8, "t.json"));
  EXPECT_TRUE(again.methods.prune && !again.methods.spatial && !again.methods.channel);
  EXPECT_EQ(again.round_to, 3);
  EXPECT_FALSE(again.timing);
}

TEST_F(RecipeTest, ANameBeatsAPatternAndAnOmittedSizeMeansNoChange) {
  const Plan plan = given_plan(original_, resolve("layers: {n1: {spatial: 5}, 'n*': hold}"));
  EXPECT_EQ(plan.widths, (std::vector{3, 64, 16, 4}));
  EXPECT_EQ(plan.ranks, (std::vector<Ranks>{{}, {5, 0}, {}}));
}

TEST_F(RecipeTest, RulesThatALayerCannotFollowAreRefused) {
  EXPECT_REFUSED(resolve("layers: {n11: hold}"), "r.yaml:1", "matches no", "'n1'");
  EXPECT_REFUSED(resolve("layers: {n1: {keep: 17}}"), "layer 'n1'", "17 of its 16");
  EXPECT_REFUSED(resolve("layers: {n2: {keep: 2}}"), "layer 'n2'", "network's output");
  EXPECT_REFUSED(resolve("layers: {n0: {spatial: 10}}"), "layer 'n0'", "at most 9");
  EXPECT_REFUSED(resolve("layers: {n2: {spatial: 1}}"), "layer 'n2'", "only a convolution");
}

TEST(Sizes, TakeDecimalAndBinaryUnits) {
  EXPECT_EQ(parse_bytes("4GB", "--memory"), 4'000'000'000);
  EXPECT_EQ(parse_bytes("8 MiB", "--memory"), 8 << 20);
  EXPECT_EQ(parse_bytes("1.5k", "--memory"), 1500);
  EXPECT_EQ(parse_bytes("123456789", "--memory"), 123456789);
  EXPECT_EQ(parse_bytes("1.0009765625Gi", "--memory"), (1 << 30) + (1 << 20));
  EXPECT_EQ(parse_bytes("2e3b", "--memory"), 2000);
  EXPECT_EQ(parse_bytes("010", "--memory"), 10);
  for (const char* bad : {"", "GB", "-1", "4XB", "4GBs", "1e30"})
    EXPECT_REFUSED(parse_bytes(bad, "--memory"), "--memory");
}

TEST_F(RecipeTest, AnEmptySettingRemovesItsKeyAndAnotherKeepsItsPlace) {
  const Recipe recipe = read("layers: {'a*': hold, b: {keep: 2}, '*': hold}",
                             {"layers.b=", "layers.c=", "layers.a*.keep=3", "finetune.epochs="});
  EXPECT_FALSE(recipe.finetune);
  ASSERT_EQ(recipe.layers.size(), 2);
  EXPECT_EQ(recipe.layers[0].keep, 3);
  EXPECT_EQ(recipe.layers[1].pattern, "*");
  EXPECT_REFUSED(read("finetune: {batch: 100000}"), "finetune.batch", "too large");
}

}  // namespace
}  // namespace prune::testing
