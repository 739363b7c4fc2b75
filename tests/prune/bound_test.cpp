#include <sstream>

#include "proto/data/arrays.h"
#include "prune/compress.h"
#include "runtime/graph/costs.h"
#include "tests/prune/staircase_runtime.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

class Bounded : public Workbench {
 protected:
  Bounded() {
    StaircaseRuntime runtime(0.01);
    folder_.write("table.json", table_of(runtime, net_));
  }

  nlohmann::json run_for(const std::string& target, const std::string& lines = "") const {
    return run("round_to: 1\ntarget: {table: table.json, " + target + "}\n" + lines);
  }

  /// Of each image, by `graph`.
  std::vector<std::vector<float>> probabilities(const Graph& graph) const {
    const Tensor images = read_npy(at("images.npy"));
    const int64_t size = graph.fed_shape().size();
    std::vector<std::vector<float>> all;
    for (int64_t first = 0; first < images.size(); first += size) {
      const std::span<const float> image = images.values().subspan(first, size);
      all.push_back(reference_forward(graph, image, 1)[graph.outputs.back()]);
    }
    return all;
  }

  static int likeliest(const std::vector<float>& chances) {
    return static_cast<int>(std::ranges::max_element(chances) - chances.begin());
  }

  void label_by_heart() const {
    std::vector<float> labels;
    for (const auto& chances : probabilities(net_))
      labels.push_back(static_cast<float>(likeliest(chances)));
    write_npy(Tensor({std::ssize(labels)}, labels), at("labels.npy"));
  }
};

TEST_F(Bounded, ItAllowsForChanceAndSaysWhatItRestsOn) {
  const auto report = run_for("max_drop: 30");
  const auto& bound = report["summary"]["bound"];
  EXPECT_EQ(bound["basis"], "unfitted-images");
  EXPECT_EQ(bound["images"], 40 + 16);
  EXPECT_GT(number(bound["margin"]), 0);
  EXPECT_LE(number(bound["points"]) + number(bound["margin"]), 30);
  EXPECT_GT(number(report["original"]["conv_macs"]), number(report["compressed"]["conv_macs"]));
  EXPECT_THAT(read_bytes(at("out/report.html")), HasSubstr("224 validation images would halve"));
}

TEST_F(Bounded, LabelsCountOnlyOnValidationImages) {
  label_by_heart();
  EXPECT_EQ(run_for("max_drop: 30")["summary"]["bound"]["basis"], "views");
  const auto report = run_for("max_drop: 30", "validation_data: images.npy");
  const auto& bound = report["summary"]["bound"];
  EXPECT_EQ(bound["basis"], "validation-images");
  const auto wanted = probabilities(net_);
  const auto given = probabilities(load("out/pruned"));
  double wrong = 0;
  for (size_t i = 0; i < wanted.size(); ++i)
    wrong += likeliest(wanted[i]) != likeliest(given[i]) ? 1 : 0;
  EXPECT_NEAR(number(bound["points"]), 100 * wrong / 200, 1e-6);
}

TEST_F(Bounded, TheForeseenLossIsTheProbabilityThatIsGivenUp) {
  run("target: {macs: 3}");
  const Model model = Model::load(at("net.prototxt"));
  const Images images = Images::open(at("images.npy"));
  Recipe plan = Recipe::load(at("out/plan.yaml"));
  const Outcome outcome = compress(model, images, plan, {.test_images = images});
  const auto wanted = probabilities(net_);
  const auto given = probabilities(load("out/pruned"));
  double lost = 0;
  for (size_t i = 0; i < wanted.size(); ++i)
    lost += wanted[i][likeliest(wanted[i])] - wanted[i][likeliest(given[i])];
  ASSERT_GT(lost, 0);
  EXPECT_NEAR(outcome.quality.foreseen_loss.value().value, 100 * lost / 200, 1e-3);
}

TEST_F(Bounded, ALatencyWithADropIsMissedUnlessBothHold) {
  EXPECT_EQ(run_for("latency: 3, max_drop: 0.5")["summary"]["target"], "missed");
  EXPECT_EQ(status_of("--recipe out/plan.yaml --out again"), 3);
  EXPECT_THAT(read_bytes(at("stdout")), HasSubstr("The bound of 0.5 does not hold"));
  EXPECT_EQ(run_for("latency: 1.1, max_drop: 90")["summary"]["target"], "predicted");
}

TEST_F(Bounded, WithNoTimeTheOriginalIsKept) {
  EXPECT_THAT(run_for("max_drop: 60, minutes: 1e-9")["warnings"].dump(),
              HasSubstr("in the time given"));
  EXPECT_EQ(load("out/pruned").nodes.size(), net_.nodes.size());
  EXPECT_REFUSED(run_for("latency: 2, minutes: 1"), "minutes", "max_drop");
}

TEST_F(Bounded, AnInterruptedSearchLeavesItsBestModel) {
  // It stops the run at the first news of a second try.
  struct Interrupter : std::stringbuf {
    std::streamsize xsputn(const char* text, std::streamsize size) override {
      if (std::string_view(text, size).find("best so far") != std::string_view::npos)
        throw Cancelled();
      return size;
    }
  } interrupter;
  std::ostream log(&interrupter);
  log.exceptions(std::ios::badbit);
  CompressOptions options = recipe("round_to: 1\ntarget: {table: table.json, max_drop: 60}");
  options.log = &log;
  EXPECT_ANY_THROW(compress(options));
  const auto report = nlohmann::json::parse(read_bytes(at("out/report.json")));
  EXPECT_EQ(report["summary"]["bound"]["holds"], true);
  EXPECT_EQ(report["check"]["passed"], true);
  EXPECT_EQ(costs_of(load("out/pruned")).conv_macs, report["compressed"]["conv_macs"]);
}

}  // namespace
}  // namespace prune::testing
