#include "prune/evaluate/scores.h"
#include "prune/survey/weighting.h"
#include "runtime/graph/costs.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using Targets = Workbench;

TEST_F(Targets, AWeightingPredictsTheDivergenceOfASmallError) {
  Context context;
  const auto images = inputs();
  const Calibration calibration(context, *images, first_indices(200), 0);
  const int fc = net_.find("fc");
  const Weighting weighting = measure_weightings(calibration, net_, {fc}, 1)[fc];
  const std::vector<float> error{0.1F, -0.1F, 0, 0.2F, 0, -0.05F};
  const std::vector<float> scores =
      reference_forward(net_, load_images(*images, calibration.fitted, 1), 180)[net_.scores()];
  double divergence = 0;
  for (size_t i = 0; i < 180; ++i) {
    std::vector<float> moved = error;
    for (size_t c = 0; c < 6; ++c) moved[c] += scores[6 * i + c];
    divergence += kl_divergence({&scores[6 * i], 6}, moved, 1) / 180;
  }
  EXPECT_NEAR(weighting.scale * weighting.metric.weigh(FloatMatrix(1, 6, error)).squared_norm() /
                  divergence,
              1, 0.3);
}

TEST_F(Targets, ParametersBringDenseLayersIn) {
  net_ = make_model("net", R"(input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 })" +
                               convolution_text("a", "data", 2) + R"(
      layer { name: "wide" type: "InnerProduct" bottom: "a" top: "wide" inner_product_param { num_output: 64 } }
      layer { name: "fc" type: "InnerProduct" bottom: "wide" top: "fc" inner_product_param { num_output: 6 } })");
  for (const std::string method : {"prune", "channel"}) {
    run("target: {parameters: 3}\nround_to: 1\nlayers: {a: hold}\nmethods: " + method);
    const Graph pruned = load("out/pruned");
    EXPECT_NEAR(1.0 * costs_of(net_).parameters / costs_of(pruned).parameters, 3.15, 0.15)
        << method;
    EXPECT_EQ(pruned.find("wide_H") >= 0, method == "channel");
  }
}

TEST_F(Targets, ANetworkThatIsNoClassifierIsPlannedByItsOutputError) {
  make_model("net", R"(input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 })" +
                        convolution_text("a", "data", 16) + convolution_text("b", "a", 16) +
                        convolution_text("c", "b", 1));
  const auto report = run("target: {macs: 1.5}\nround_to: 1");
  EXPECT_TRUE(report["compressed"]["kl"].is_null());
  EXPECT_LT(number(report["compressed"]["output_error"]), 0.2);
  EXPECT_GT(number(report["compressed"]["variance_explained"]), 50);
}

TEST_F(Targets, ADryRunShowsThePlanOfTheRealOneAndWritesNothing) {
  CompressOptions options = recipe("target: {macs: 2}\nround_to: 2");
  options.dry_run = true;
  const auto dry = nlohmann::json::parse(compress(options).json);
  EXPECT_FALSE(exists(at("out")));
  run("target: {macs: 2}\nround_to: 2");
  EXPECT_EQ(dry["plan"], read_bytes(at("out/plan.yaml")));
}

TEST_F(Targets, ASweepWritesAModelForEachTarget) {
  recipe("target: {macs: 2}\nround_to: 1");
  ASSERT_EQ(status_of("sweep --recipe recipe.yaml --targets 2 --out untimed"), 0);
  EXPECT_TRUE(nlohmann::json::parse(read_bytes(at("untimed/report.json")))["points"][0]
                  .at("speed_up")
                  .is_null());
  recipe("target: {macs: 2}\nround_to: 1\ntiming: true");
  ASSERT_EQ(status_of("sweep --recipe recipe.yaml --targets 4x,1.5"), 0);
  const auto points = nlohmann::json::parse(read_bytes(at("out/report.json")))["points"];
  EXPECT_LT(number(points[0]["kl"]), number(points[1]["kl"]));
  EXPECT_GT(number(points[0]["speed_up"]), 0);
  EXPECT_LE(4 * costs_of(load("out/macs-4/pruned")).conv_macs, costs_of(net_).conv_macs);
  EXPECT_THAT(read_bytes(at("out/report.html")), ::testing::HasSubstr("<polyline"));
}

}  // namespace
}  // namespace prune::testing
