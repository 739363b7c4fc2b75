#include <set>
#include <sstream>

#include "proto/data/arrays.h"
#include "prune/calibrate/activations.h"
#include "prune/context/context.h"
#include "prune/rebuild/softening.h"
#include "runtime/graph/costs.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Compress : public Workbench {
 protected:
  /// Makes channels 6 to 11 of layer a useless: four copies, one dead and one constant.
  void plant_redundancy() {
    const std::span<float> weight = net_.nodes[0].parameters[0].tensor.mutable_values();
    const std::span<float> bias = net_.nodes[0].parameters[1].tensor.mutable_values();
    std::copy_n(weight.begin(), 4 * 27, &weight[6 * 27]);
    std::copy_n(bias.begin(), 4, &bias[6]);
    std::fill(&weight[10 * 27], &weight[0] + weight.size(), 0.0F);
    bias[10] = -1;
    bias[11] = 1e-4F;
    save_weights(net_, "net");
  }

  /// Of the written model's scores against the original's, by the oracle, on a new image.
  double written_error() const {
    const Graph pruned = load("out/pruned");
    const std::vector<float> image = random_values(3 * 8 * 8, 99);
    return relative_error(reference_forward(pruned, image, 1)[pruned.scores()],
                          reference_forward(net_, image, 1)[net_.scores()]);
  }
};

TEST_F(Compress, RedundantChannelsGoAtNoCost) {
  plant_redundancy();
  run("layers: {a: {keep: 6}}");
  EXPECT_LT(written_error(), 2e-3);
}

TEST_F(Compress, EverySelectionGivesTheExactWidthAndFiniteWeights) {
  plant_redundancy();
  for (const std::string select : {"greedy", "lasso", "magnitude"}) {
    const auto report = run("layers: {a: {keep: 11}, c: {keep: 3}}\nselect: " + select);
    const Graph pruned = load("out/pruned");  // The reader refuses weights that are not finite.
    EXPECT_EQ(pruned.nodes.size(), net_.nodes.size());
    EXPECT_EQ(pruned.nodes[pruned.find("b")].weight().dims(), (Dims{16, 11, 3, 3}));
    EXPECT_EQ(pruned.nodes[pruned.find("fc")].weight().dims(), (Dims{6, 3 * 16}));
    EXPECT_LT(number(report["layers"][3]["error"]["final"]),
              number(report["layers"][3]["error"]["without_refit"]));
  }
}

TEST(Softening, UndoesAWrongConfidenceWithinItsLimits) {
  for (const auto& [planted, expected] :
       {std::pair{1.0F, 1.0F}, {1 / 0.9F, 0.9F}, {1 / 1.2F, 1.2F}, {0.5F, 1.5F}, {3.0F, 0.8F}}) {
    Softening softening;
    for (int image = 0; image < 8; ++image) {
      const std::vector<float> scores = random_values(10, image);
      std::vector<float> scaled = scores;
      for (float& score : scaled) score *= planted;
      softening.add(scores, scaled);
    }
    EXPECT_FLOAT_EQ(softening.best_factor(), expected) << planted;
    EXPECT_FLOAT_EQ(softening.best_factor(1), std::min(expected, 1.0F)) << planted;
  }
}

TEST_F(Compress, AFullRankSplitChangesNothing) {
  run("layers: {b: {spatial: 36}}");
  EXPECT_GE(load("out/pruned").find("b_V"), 0);
  EXPECT_LT(written_error(), 1e-4);
}

TEST_F(Compress, AChannelSplitThatSavesNothingIsMerged) {
  run("layers: {b: {channel: 15}, c: {channel: 4}}");
  EXPECT_LT(load("out/pruned").find("b_H"), 0);
  EXPECT_GE(load("out/pruned").find("c_H"), 0);
}

TEST_F(Compress, UnrelatedLayersStayBitIdentical) {
  run("layers: {a: {keep: 5}}");
  const Graph pruned = load("out/pruned");
  for (const char* name : {"c", "fc"}) {
    EXPECT_EQ(relative_error(pruned.nodes[pruned.find(name)].weight().values(),
                             net_.nodes[net_.find(name)].weight().values()),
              0);
  }
}

TEST_F(Compress, EachMethodAloneMeetsTheTarget) {
  for (const std::string method : {"spatial", "channel", "prune"}) {
    run("target: {macs: 2}\nround_to: 1\nmethods: " + method);
    const Graph pruned = load("out/pruned");
    const int64_t unspent = costs_of(net_).conv_macs / 2 - costs_of(pruned).conv_macs;
    EXPECT_GE(unspent, 0) << method;
    EXPECT_LT(unspent, 64 * (12 * 9 + 16)) << method << " could afford one more rank in b";
    EXPECT_EQ(pruned.find("b_V") >= 0, method == "spatial");
    EXPECT_EQ(pruned.find("b_H") >= 0, method == "channel");
  }
}

TEST_F(Compress, TheSeedAndThePlanEachGiveTheSameModelAgain) {
  const std::string lines = "target: {macs: 3}\nround_to: 2\nlayers: {fc: hold}\n";
  run(lines + "seed: 5", "first");
  run(lines + "seed: 5", "second");
  run(lines + "seed: 6", "other");
  CompressOptions replay;
  replay.recipe = at("first/plan.yaml");
  replay.out = at("replay");
  compress(replay);
  const std::string weights = read_bytes(at("first/pruned.caffemodel"));
  EXPECT_TRUE(weights == read_bytes(at("second/pruned.caffemodel")));
  EXPECT_TRUE(weights == read_bytes(at("replay/pruned.caffemodel")));
  EXPECT_FALSE(weights == read_bytes(at("other/pruned.caffemodel")));
}

TEST_F(Compress, TheCacheNeverChangesAnActivation) {
  Context context;
  const auto images = inputs();
  const auto walk = [&](int64_t cache_bytes) {
    Activations activations(*context.device, *images, first_indices(10), 4, cache_bytes);
    std::vector<float> seen;
    for (int index = 0; index < std::ssize(net_.nodes); ++index) {
      const ValueId value = net_.nodes[index].output();
      activations.begin_pass(net_, {value}, cut_before(net_, index + 1));
      for (int batch = 0; batch < activations.batches(); ++batch) {
        const size_t size = activations.images(batch).size() * net_.shape(value).size();
        seen.resize(seen.size() + size);
        activations.run(batch).read(value, std::span(seen).last(size));
      }
    }
    return seen;
  };
  EXPECT_TRUE(walk(0) == walk(1 << 30));
  EXPECT_TRUE(walk(0) == walk(20000));
}

TEST_F(Compress, BadInputIsRefusedAndTouchesNoOutput) {
  EXPECT_REFUSED(run("target: {macs: 500}"), "unreachable", "best reachable is");
  EXPECT_REFUSED(run("weights: none.caffemodel"), "none.caffemodel");
  CompressOptions tight = recipe("target: {macs: 2}\nround_to: 1");
  tight.memory = "1MB";
  EXPECT_REFUSED(compress(tight), "needs about", "1.0 MB");
  write_npy(Tensor({20, 3, 9, 9}), at("wrong.npy"));
  EXPECT_REFUSED(run("test_data: wrong.npy"), "wrong.npy", "9x9");
  net_.nodes[2].parameters[0].tensor.mutable_values()[3] = NAN;
  save_weights(net_, "net");
  EXPECT_REFUSED(run(""), "net.caffemodel", "'b'");
  EXPECT_FALSE(std::filesystem::exists(at("out")));
}

TEST_F(Compress, NeverOverwritesItsInput) {
  run("layers: {a: {keep: 5}}");
  CompressOptions again = recipe("");
  again.model = at("out/pruned.prototxt");
  again.data = at("images.npy");
  EXPECT_REFUSED(compress(again), "pruned.prototxt", "overwritten");
}

TEST_F(Compress, ModelFlagDiscardsTheRecipesOwnData) {
  CompressOptions options = recipe("");
  options.model = at("net.prototxt");
  EXPECT_REFUSED(compress(options), "give --data");
}

TEST_F(Compress, LayerNamesStayTextInTheReport) {
  make_model("net", R"(input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 })" +
                        convolution_text("<script>", "data", 4) +
                        convolution_text("z", "<script>", 2));
  run("layers: {'<script>': {keep: 2}}\ntiming: true");
  const std::string page = read_bytes(at("out/report.html"));
  EXPECT_EQ(page.find("<script"), page.rfind("<script"));  // The page's own, which sorts tables.
  EXPECT_THAT(page, HasSubstr("&#60;script&#62;"));
}

TEST_F(Compress, TheShippedRecipeKeepsTheExampleAccurate) {
  CompressOptions options;
  options.recipe = Path(PRUNE_SOURCE_DIR) / "recipes/3C4x.yaml";
  options.out = at("out");
  const auto report = nlohmann::json::parse(compress(options).json);
  EXPECT_GE(number(report["original"]["top1"]), 92);
  EXPECT_GE(number(report["compressed"]["top1"]), 91);
  EXPECT_LE(number(report["compressed"]["kl"]), 0.08);
  EXPECT_NEAR(report["original"]["conv_macs"].get<double>() /
                  report["compressed"]["conv_macs"].get<double>(),
              4.1, 0.1);
}

TEST_F(Compress, TimingFalseGivesTheSameModelAndAccuracyAndNoTimes) {
  const auto timed = run("target: 2\nround_to: 1\ntiming: true", "timed");
  const auto untimed = run("target: 2\nround_to: 1\ntiming: false");
  EXPECT_TRUE(read_bytes(at("out/pruned.caffemodel")) == read_bytes(at("timed/pruned.caffemodel")));
  EXPECT_EQ(number(untimed["compressed"]["kl"]), number(timed["compressed"]["kl"]));
  EXPECT_GT(number(timed["compressed"]["time"]["forward_ms"]["median"]), 0);
  EXPECT_THAT(timed["stages"].dump(), HasSubstr("Time"));
  EXPECT_THAT(untimed["stages"].dump(), Not(HasSubstr("Time")));
  EXPECT_TRUE(untimed["compressed"]["time"].is_null() && untimed["gap"].is_null());
  EXPECT_THAT(untimed["verdict"].dump(), HasSubstr("not timed"));
}

using Resuming = Workbench;

TEST_F(Resuming, GoesOnFromTheLastFinishedLayerToTheSameModel) {
  const std::string lines = "target: 2\nround_to: 1\nlayers: {a: {keep: 9}}";
  const auto stage_names = [](const nlohmann::json& report) {
    std::vector<std::string> names;
    for (const auto& stage : report["stages"]) names.push_back(stage["name"]);
    return names;
  };
  // The log copies the folder as a kill would leave it, once every layer is fitted.
  struct Watcher : std::stringbuf {
    std::function<void()> on_rebuilt;
    int sync() override {
      if (on_rebuilt && str().find("Rebuild    done") != std::string::npos)
        std::exchange(on_rebuilt, {})();
      return 0;
    }
  } watcher;
  watcher.on_rebuilt = [&] {
    copy(at("whole"), at("out"), std::filesystem::copy_options::recursive);
  };
  std::ostream log(&watcher);
  CompressOptions options = recipe(lines, "whole");
  options.log = &log;
  const auto whole = nlohmann::json::parse(compress(options).json);
  EXPECT_THAT(stage_names(whole), ::testing::IsSupersetOf({"Survey", "Plan", "Rebuild"}));
  EXPECT_FALSE(exists(at("whole/compress.snapshot")));

  std::set<Path> layers;
  for (const auto& entry : std::filesystem::directory_iterator(at("out/compress.snapshot"))) {
    if (entry.path().string().find("-layer-") != std::string::npos) layers.insert(entry);
  }
  ASSERT_GE(layers.size(), 3);
  remove(*layers.rbegin());
  write_file(*std::next(layers.rbegin()), read_bytes(*std::next(layers.rbegin())) + "?");

  options.out = at("out");
  options.resume = true;
  const auto resumed = nlohmann::json::parse(compress(options).json);
  EXPECT_THAT(stage_names(resumed), ::testing::Not(::testing::Contains("Survey")));
  EXPECT_THAT(resumed["warnings"].dump(), ::testing::HasSubstr("corrupt"));
  EXPECT_EQ(read_bytes(at("out/pruned.caffemodel")), read_bytes(at("whole/pruned.caffemodel")));
}

}  // namespace
}  // namespace prune::testing
