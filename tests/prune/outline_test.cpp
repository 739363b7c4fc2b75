#include "proto/data/arrays.h"
#include "prune/calibrate/calibration.h"
#include "prune/finetune/rate_trial.h"
#include "prune/outlines/method.h"
#include "prune/plan/mixture.h"
#include "prune/surgery/resize.h"
#include "prune/survey/judge.h"
#include "prune/survey/sensitivity.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "tests/prune/staircase_runtime.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

std::string block_text(const std::string& name, const std::string& bottom) {
  return convolution_text(name + "_a", bottom, 8) + fmt::format(R"(
layer {{ name: "{0}_b" type: "Convolution" bottom: "{0}_a" top: "{0}_b" convolution_param {{ num_output: 8 kernel_size: 3 pad: 1 }} }}
layer {{ name: "{0}" type: "Eltwise" bottom: "{1}" bottom: "{0}_b" top: "{0}" }}
layer {{ name: "{0}_relu" type: "ReLU" bottom: "{0}" top: "{0}" }}
)",
                                                                name, bottom);
}

/// A residual network of three blocks, whose pooling names the size of its map.
class Outlined : public Workbench {
 protected:
  Outlined() {
    net_ =
        make_model("net", kInput + convolution_text("stem", "data", 8) + block_text("one", "stem") +
                              block_text("two", "one") + block_text("three", "two") + R"(
      layer { name: "pool" type: "Pooling" bottom: "three" top: "pool" pooling_param { pool: AVE kernel_size: 8 } }
      layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc" inner_product_param { num_output: 6 } }
      layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" })");
  }

  void silence(const std::string& block) {
    for (Parameter& parameter : net_.nodes[net_.find(block + "_b")].parameters)
      std::ranges::fill(parameter.tensor.mutable_values(), 0.0F);
    save_weights(net_, "net");
  }

  /// Each image is one colour, and each kernel only its centre, so that no size differs from
  /// another.
  void make_size_irrelevant() {
    std::vector<float> images;
    for (const float value : random_values(int64_t{200} * 3))
      images.insert(images.end(), 64, value);
    write_npy(Tensor({200, 3, 8, 8}, images), at("images.npy"));
    for (Node& node : net_.nodes) {
      if (!node.is<Convolution>()) continue;
      const std::span<float> weights = node.parameters[0].tensor.mutable_values();
      for (size_t i = 0; i < weights.size(); ++i) weights[i] *= i % 9 == 4 ? 2 : 0;
    }
    save_weights(net_, "net");
  }

  static double kl_of(const nlohmann::json& report) { return number(report["compressed"]["kl"]); }
};

TEST_F(Outlined, ThePlannerFindsTheBlockThatDoesNothing) {
  silence("two");
  const auto report = run("target: {macs: 1.4}\nmethods: [depth]");
  EXPECT_LT(kl_of(report), 1e-6);
  const Graph pruned = load("out/pruned");
  for (const char* gone : {"two_a", "two_b", "two", "two_relu"}) EXPECT_LT(pruned.find(gone), 0);
  ASSERT_EQ(report["methods"].size(), 1);
  EXPECT_EQ(report["methods"][0]["name"], "depth");
  EXPECT_NEAR(number(report["methods"][0]["macs_factor"]), (3.0 + 6 * 8) / (3 + 4 * 8), 1e-9);
}

TEST_F(Outlined, LaterLayersMakeUpForRemovedBlocks) {
  const double alone = kl_of(run("remove: [one, two]\nrefit: changed"));
  EXPECT_LT(kl_of(run("remove: [one, two]")), alone / 4);
  EXPECT_REFUSED(run("remove: [tow]"), "no residual block", "two");
  EXPECT_REFUSED(run("target: {macs: 2}\nmethods: depth\nlayers: {'t*': hold}"), "unreachable");
}

TEST_F(Outlined, ThePlannerLowersAResolutionThatDoesNotMatter) {
  make_size_irrelevant();
  const std::string lines = "target: {macs: 4}\nround_to: 1\nmethods: [resolution, prune]\n";
  const auto report = run(lines + "input: shrink");
  EXPECT_LT(kl_of(report), 1e-6);
  const Graph pruned = load("out/pruned");
  EXPECT_EQ(report["input_shape"][1], pruned.shape(0).h);
  EXPECT_GE(costs_of(net_).conv_macs, 4 * costs_of(pruned).conv_macs);
  EXPECT_THAT(report["verdict"].get<std::string>(), HasSubstr("where the original takes 3x8x8"));

  // Caffe cannot shrink its own input.
  EXPECT_EQ(run(lines)["input_shape"][1], 8);
  EXPECT_REFUSED(run("resolution: 4"), "input: shrink");
  EXPECT_REFUSED(run("resolution: 4\ninput: shrink\nzoom: 1.2"), "zoom", "input: keep");
  EXPECT_REFUSED(run("zoom: 1.2"), "zoom", "needs a resolution");
}

TEST_F(Outlined, AMixtureIsNoWorseThanOneMethodAndItsPlanReplays) {
  silence("three");
  const std::string lines = "target: {macs: 3}\nround_to: 1\ninput: shrink\nmethods: ";
  const auto mixed = run(lines + "[resolution, depth, prune, spatial, channel]", "mixed");
  for (const char* methods : {"resolution", "[prune, spatial, channel]"})
    EXPECT_LE(kl_of(mixed), kl_of(run(lines + methods))) << methods;
  double factor = 1;
  double divergence = 0;
  for (const auto& method : mixed["methods"]) {
    factor *= number(method["macs_factor"]);
    divergence += number(method["divergence"]);
  }
  EXPECT_NEAR(divergence, number(mixed["target"]["held_out_divergence"]), 1e-9);
  EXPECT_NEAR(factor,
              number(mixed["original"]["conv_macs"]) / number(mixed["compressed"]["conv_macs"]),
              1e-6);
  ASSERT_EQ(status_of("--recipe mixed/plan.yaml --out again"), 0);
  EXPECT_EQ(read_bytes(at("again/pruned.caffemodel")), read_bytes(at("mixed/pruned.caffemodel")));
}

TEST_F(Outlined, EachPointOfTheFrontierIsRebuiltByItsPlan) {
  const auto report = run("target: {macs: 3}\nround_to: 1\ninput: shrink\nmethods: [resolution]");
  ASSERT_GE(report["frontier"].size(), 2U);
  for (const auto& point : report["frontier"]) {
    const std::string plan = point["plan"];
    ASSERT_EQ(status_beyond_verdict("--recipe out/" + plan + " --out again", "again"), 0);
    const auto again = nlohmann::json::parse(read_bytes(at("again/report.json")))["compressed"];
    EXPECT_EQ(again["conv_macs"], point["conv_macs"]) << plan;
    EXPECT_NEAR(number(again["kl"]), number(point["kl"]), 1e-4 * number(point["kl"])) << plan;
  }
}

TEST_F(Outlined, QuickEffortSurveysNoLayerWhereThePlainAnswerIsEnough) {
  const auto is_surveyed = [&](const std::string& effort, const std::string& methods) {
    const auto report = run("target: {macs: 2}\nround_to: 1\ninput: shrink\neffort: " + effort +
                            "\nmethods: " + methods);
    EXPECT_GE(number(report["original"]["conv_macs"]),
              2 * number(report["compressed"]["conv_macs"]));
    return std::ranges::any_of(report["stages"],
                               [](const auto& one) { return one["name"] == "Survey"; });
  };
  EXPECT_FALSE(is_surveyed("quick", "[resolution, prune]"));
  EXPECT_TRUE(is_surveyed("quick", "[prune]"));
  EXPECT_TRUE(is_surveyed("thorough", "[resolution, prune]"));
  EXPECT_REFUSED(run("effort: some"), "effort", "quick");
}

TEST_F(Outlined, EveryKindOfTargetMayUseThem) {
  silence("one");
  StaircaseRuntime runtime(0.01);
  folder_.write("table.json", table_of(runtime, load("net")));
  for (const std::string target :
       {"parameters: 1.4", "latency: 1.1, table: table.json", "max_drop: 0, table: table.json"}) {
    run("methods: [depth]\nlayers: {'t*': hold}\ntarget: {" + target + "}");
    EXPECT_LT(load("out/pruned").find("one_a"), 0) << target;
  }
}

TEST_F(Outlined, AShrunkenModelIsFinetunedAgainstTheFullSizeOriginal) {
  const auto report =
      run("resolution: 6\ninput: shrink\nfinetune: {epochs: 8, augment: false}\ntiming: true");
  EXPECT_LT(kl_of(report), number(report["before_finetuning"]["kl"]));
  EXPECT_TRUE(contains(kTrialRates, number(report["finetune"]["rate"])));
  EXPECT_EQ(load("out/pruned").shape(0), (Shape{3, 6, 6}));
}

TEST_F(Outlined, FinetuningMakesUpForARemovedBlockAtEitherResolution) {
  const auto share_left = [&](const std::string& lines) {
    const auto report =
        run(lines + "remove: [two]\nrefit: changed\nfinetune: {epochs: 10, augment: false}");
    return kl_of(report) / number(report["before_finetuning"]["kl"]);
  };
  EXPECT_LT(share_left(""), 0.9);
  EXPECT_LT(share_left("resolution: 6\ninput: shrink\n"), 1);
}

TEST(Resizing, NamesTheLayerThatTiesTheSize) {
  const Convolution convolution{4, Window::square(3, 1, 1)};
  EXPECT_REFUSED(resized(chain({3, 8, 8}, {convolution, Dense{5}}), {3, 6, 6}), "'n1'", "4x8x8");
  EXPECT_REFUSED(resized(chain({3, 8, 8}, {convolution, Flatten{}}), {3, 6, 6}), "'n1'",
                 "flattens");
  EXPECT_REFUSED(resized(chain({3, 8, 8}, {Slice{{{{}, {0, 5}, {}}}}}), {3, 6, 6}), "'n0'",
                 "fixed rows");
}

TEST(Resizing, ScalesGiveExactlyTheSizeThatIsMeant) {
  for (int full = 2; full < 200; full += 3) {
    const Graph graph = chain({1, full, full}, {Convolution{1, {}}});
    for (int side = 1; side < full; ++side) {
      Graph kept = in_place_of(graph, resized(graph, {1, side, side}));
      for (Node& node : kept.nodes) infer_node_shapes(kept, node);
      ASSERT_EQ(kept.shape(kept.nodes.front().output()).h, side);
      ASSERT_EQ(kept.shape(kept.outputs.front()).h, full);
    }
  }
}

TEST(Blocks, AreOnlyThoseThatCanGo) {
  // The last block has no layer after it, and the first's ReLU is needed.
  const std::vector<Block> blocks = find_blocks(residual_blocks({4, 5, 5}, 3));
  ASSERT_EQ(blocks.size(), 2);
  EXPECT_EQ(blocks[0].nodes.size(), 3);
  EXPECT_EQ(blocks[1].nodes.size(), 4);
  Graph tapped = residual_blocks({4, 5, 5}, 3);
  tapped.outputs.push_back(tapped.nodes[tapped.find("first1")].output());
  EXPECT_EQ(find_blocks(tapped).size(), 1);
}

TEST(Mixtures, MeetTheirTargetAsCountedOnTheNetwork) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const Original original = original_of(residual_blocks({8, 12, 18}, 2 + random.below(4)), true);
    Recipe recipe;
    recipe.target = {Target::Kind::macs, 1 + 5.0 * random.uniform()};
    recipe.round_to = 2;
    std::vector<Dial> dials = dials_of(recipe, original);
    for (Dial& dial : dials) {
      for (Choice& choice : dial.choices)
        choice.error = choice.size % 8 == 0 ? 0 : random.uniform();
    }
    std::vector<Ladder> ladders;
    for (const OutlineMethod* method : outline_methods()) ladders.push_back(method->ladder_at({}));
    const std::vector<Ladder> bare = ladders;
    for (Ladder& ladder : ladders) {
      Rung rung{{}, 0};
      for (int step = 0; step < 2 && ladder.method != "int8"; ++step) {
        rung.outline.input = {8, 10 - 4 * step, 15 - 6 * step};
        if (step < std::ssize(original.blocks)) rung.outline.removed.push_back(step);
        *rung.error += random.uniform();
        ladder.rungs.push_back(rung);
      }
    }
    const Prices prices = mac_prices(original);
    const double most = prices.cost_at(recipe.target->value);
    const auto plan_on = [&](const std::vector<Ladder>& own) {
      return plan_at({std::vector<std::optional<int>>(own.size())}, own, original, dials, prices,
                     recipe.target->value);
    };
    const Plan plan = plan_on(ladders);
    const auto macs = static_cast<double>(costs_of(skeleton(original, plan)).conv_macs);
    EXPECT_LE(macs, most * (1 + 1e-9)) << seed;
    EXPECT_NEAR(*plan.expected_factor, prices.given / macs, 1e-9) << seed;
    const Plan layers_alone = plan_on(bare);
    if (*layers_alone.expected_factor < recipe.target->value) continue;
    EXPECT_LE(*plan.expected_divergence, *layers_alone.expected_divergence + 1e-9) << seed;
  }
}

using Variants = Workbench;

TEST_F(Variants, AreMadeOnlyForLayersWithTooFewRows) {
  Context context;
  const auto images = inputs();
  const Calibration plain(context, *images, first_indices(100), 0);
  const Calibration augmented(context, *images, first_indices(100), 0, Augmentation::crops);
  const auto variants = [&](const Calibration& calibration, const char* layer) {
    return fitting_sampler(calibration, net_, net_.nodes[net_.find(layer)], false).variants();
  };
  EXPECT_EQ(variants(augmented, "a"), 1);
  EXPECT_EQ(variants(augmented, "c"), 3);  // 24 rows for each of 144 inputs, from 90 maps of 16.
  EXPECT_EQ(variants(plain, "c"), 1);
  for (const int index : augmented.with_variants(augmented.fitted, kMostVariants))
    EXPECT_FALSE(contains(augmented.held_out, index % images->size()));
  std::vector<float> mirrored = load_images(augmented.variants, std::vector{images->size()}, 1);
  for (auto row = mirrored.begin(); row != mirrored.end(); row += 8) std::reverse(row, row + 8);
  EXPECT_EQ(mirrored, load_images(*images, std::vector{0}, 1));
}

TEST_F(Variants, ThatNoFitSeesMakeUpTheNumberThatPlansAreJudgedOn) {
  Context context;
  const auto images = inputs();
  const Calibration augmented(context, *images, first_indices(100), 0, Augmentation::crops);
  const std::vector<int> judged = judged_images(augmented, net_);
  EXPECT_EQ(judged.size(), 2 * 10 + 90);
  const std::vector<int> fitted = augmented.with_variants(augmented.fitted, INT32_MAX);
  for (const int index : judged) {
    EXPECT_LT(index, augmented.variants.size());
    EXPECT_FALSE(contains(fitted, index));
  }
  const Calibration plain(context, *images, first_indices(100), 0);
  EXPECT_EQ(judged_images(plain, net_), plain.held_out);
}

TEST(Sensitivities, DoNotCarryAProbeOfDeadChannelsToLiveOnes) {
  Sensitivity sensitivity;
  EXPECT_EQ(sensitivity.divergence_at(3), 3);
  sensitivity.add(1e-2, 6e-2);
  sensitivity.add(1e-6, 6e-10);
  EXPECT_DOUBLE_EQ(sensitivity.divergence_at(0.1), 0.6);
  EXPECT_NEAR(sensitivity.divergence_at(1e-4), 6e-6, 1e-15);
  EXPECT_EQ(sensitivity.divergence_at(0), 0);
  EXPECT_TRUE(sensitivity.is_known_at(1.2e-2));
  EXPECT_FALSE(sensitivity.is_known_at(1e-4));
}

TEST(AutoRecipe, TakesAnotherTargetInPlaceOfItsOwn) {
  const Recipe recipe = Recipe::load(example("../auto.yaml"), {"target.macs=3"});
  EXPECT_EQ(recipe.target->kind, Target::Kind::macs);
  EXPECT_TRUE(recipe.methods.resolution && recipe.methods.depth);
}

}  // namespace
}  // namespace prune::testing
