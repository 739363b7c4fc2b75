// The files in tests/data/released were written by the first release, in a folder named /released.
// Those in second/ were written by the second.

#include "proto/data/arrays.h"
#include "prune/compress.h"
#include "prune/inputs/model.h"
#include "prune/latency/table.h"
#include "prune/recipe/yaml.h"
#include "prune/report/timing_json.h"
#include "tests/prune/workbench.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class Released : public Workbench {
 protected:
  Released() {
    using std::filesystem::copy_options;
    copy(Path(PRUNE_SOURCE_DIR) / "tests/data/released", folder_.path(),
         copy_options::recursive | copy_options::overwrite_existing);
  }

  nlohmann::json stored(const std::string& name) const {
    return nlohmann::json::parse(read_bytes(at(name)));
  }

  nlohmann::json result_of(const std::string& arguments) const {
    EXPECT_EQ(status_beyond_verdict(arguments + " --json result.json"), 0)
        << read_bytes(at("stderr"));
    return stored("result.json");
  }

  /// The largest relative difference between two models' parameters.
  static double distance(const Graph& one, const Graph& other) {
    double most = 0;
    for (const Node& node : one.nodes) {
      for (size_t i = 0; i < node.parameters.size(); ++i)
        most = std::max<double>(
            most,
            relative_error(node.parameters[i].tensor.values(),
                           other.nodes.at(other.find(node.name)).parameters.at(i).tensor.values()));
    }
    return most;
  }

  /// The notes of a run that takes up the interrupted one, as if the files had never moved.
  std::vector<std::string> notes_on_resuming(const std::vector<std::string>& settings) const {
    const Recipe recipe = Recipe::load(at("recipe.yaml"), settings);
    Model::Contents model = *Model::load(recipe.source);
    model.source.model = "/released/net.prototxt";
    model.source.weights = "/released/net.caffemodel";
    const Images images({"/released/images.npy", Images::open(recipe.source.data)->dataset,
                         recipe.source.preprocess});
    std::vector<std::string> notes;
    const Listener listener = [&](const Progress& progress) {
      if (progress.kind == Progress::Kind::note) notes.push_back(progress.text);
      return true;
    };
    compress(Model(model), images, recipe,
             {.checkpoints = at("interrupted"), .resume = true, .progress = listener});
    return notes;
  }
};

/// Expects `now` to have every value of `then`. It may have more.
void expect_all_of(const nlohmann::json& then, const nlohmann::json& now) {
  const nlohmann::json flat = now.flatten();
  const nlohmann::json wanted = then.flatten();
  for (const auto& [path, value] : wanted.items())
    EXPECT_EQ(flat.value(path, nlohmann::json("absent")), value) << path;
}

void add_keys(const nlohmann::json& json, const std::string& path, std::set<std::string>& keys) {
  for (auto item = json.begin(); json.is_structured() && item != json.end(); ++item)
    add_keys(*item, json.is_object() ? *keys.insert(path + "/" + item.key()).first : path, keys);
}

TEST_F(Released, ARecipeWithEveryKeyGivesItsPlanAgainAndEveryJsonKey) {
  const nlohmann::json keys = stored("keys.json");
  for (const auto& [name, arguments] :
       {std::pair{"compress", "--recipe recipe.yaml"},
        {"dry_run", "--recipe recipe.yaml --dry-run"},
        {"sweep", "sweep --recipe recipe.yaml --set finetune= --targets 2 --out swept"},
        {"info", "info --model net.prototxt"},
        {"test", "test --model pruned.prototxt --baseline net.prototxt --data images.npy"}}) {
    std::set<std::string> found;
    add_keys(result_of(arguments), "", found);
    EXPECT_THAT(found, ::testing::IsSupersetOf(keys[name].get<std::vector<std::string>>())) << name;
  }
  EXPECT_EQ(read_bytes(at("out/pruned.prototxt")), read_bytes(at("pruned.prototxt")));
}

TEST_F(Released, APlanOpensWholeAndGivesItsModelAgain) {
  EXPECT_EQ(to_yaml(Recipe::load(at("plan.yaml"))), read_bytes(at("plan.yaml")));
  result_of(
      "--recipe plan.yaml --set model=net.prototxt --set weights= --data images.npy --test-data "
      "images.npy --set timing=false");
  EXPECT_LT(distance(load("out/pruned"), load("pruned")), 0.02);
}

TEST_F(Released, APlanKeepsTheDefaultsThatItWasMadeWithAndItsFolderIsKept) {
  EXPECT_EQ(to_yaml(Recipe::load(at("second/plan.yaml")), at("second")),
            read_bytes(at("second/plan.yaml")));
  const Graph then = Model::load(at("second/pruned.onnx"))->graph;
  status_of("--recipe second/plan.yaml");
  EXPECT_LT(distance(Model::load(at("out/pruned.onnx"))->graph, then), 0.02);

  status_of("--recipe out/plan.yaml --set format_version=2 --out second");
  EXPECT_GT(distance(Model::load(at("second/pruned.onnx"))->graph, then), 0.02);
  EXPECT_EQ(distance(Model::load(at("second/earlier-1/pruned.onnx"))->graph, then), 0);
}

TEST_F(Released, TheSecondReleasesLatencyTableOpensWhole) {
  expect_all_of(
      stored("second/latency.json"),
      nlohmann::json::parse(latency_table_text(read_latency_table(at("second/latency.json")))));
}

TEST_F(Released, LatencyTablesOpenWholeAndPlan) {
  for (const std::string name : {"latency.json", "latency-onnxruntime.json"}) {
    expect_all_of(stored(name),
                  nlohmann::json::parse(latency_table_text(read_latency_table(at(name)))));
    const auto report = result_of(
        "--recipe recipe.yaml --set finetune= --set layers= --set timing=false --set "
        "'target={latency: 1, table: " +
        name + "}'");
    EXPECT_GE(number(report["target"]["expected_factor"]), 1);
  }
}

TEST_F(Released, TimingsOpenWholeAndAreExplainedAsTheyWere) {
  for (const char* name : {"net-timing.json", "pruned-timing.json", "second/timing.json"}) {
    nlohmann::json then = stored(name);
    for (const char* key : {"format_version", "prune_version", "warnings"}) then.erase(key);
    expect_all_of(then, to_json(read_timing(at(name))));
  }
  nlohmann::json explanation = stored("explanation.json");
  for (nlohmann::json& finding : explanation["findings"])
    finding.erase("advice");  // It may be reworded.
  expect_all_of(explanation,
                result_of("explain --baseline net-timing.json --model pruned-timing.json"));
}

TEST_F(Released, AnInterruptedRunGoesOn) {
  const std::vector<std::string> notes = notes_on_resuming({"timing=false"});
  EXPECT_THAT(notes, Contains("Resuming with the earlier run's plan."));
  EXPECT_THAT(notes, Contains(HasSubstr("Resuming at iteration 604")));
  EXPECT_THAT(notes_on_resuming({"timing=false", "layers=", "finetune="}),
              Contains("Resuming with the earlier run's plan."));
}

TEST_F(Released, ASolversSnapshotGoesOnToTheSameWeights) {
  const auto trained = [&] {
    return Model::load({.model = at("train.prototxt"), .weights = at("trained_iter_4.caffemodel")})
        ->graph;
  };
  const Graph then = trained();
  remove(at("trained_iter_4.caffemodel"));
  result_of("finetune --solver solver.prototxt --resume");
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("Resuming at iteration 2"));
  EXPECT_LT(distance(trained(), then), 1e-5);
  write_npy(Tensor({40, 3, 6, 6}), at("images.npy"));
  EXPECT_EQ(status_of("finetune --solver solver.prototxt --resume"), 2);
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("images or their labels have changed"));
}

}  // namespace
}  // namespace prune::testing
