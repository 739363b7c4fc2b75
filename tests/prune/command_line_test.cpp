#include "proto/data/arrays.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class CommandLine : public Workbench {
 protected:
  nlohmann::json json_of(const std::string& arguments) const {
    EXPECT_EQ(status_beyond_verdict(arguments + " --json -"), 0) << read_bytes(at("stderr"));
    return nlohmann::json::parse(read_bytes(at("stdout")));
  }

  static bool has_browser() { return std::system("command -v chromium >/dev/null") == 0; }

  std::string dom_of(const std::string& page) const {
    const std::string browse = fmt::format(
        "cd '{}' && timeout 90 chromium --headless --no-sandbox --disable-gpu "
        "--allow-file-access-from-files "
        "--disable-dev-shm-usage --disable-background-networking --user-data-dir=profile "
        "--dump-dom {} >dom 2>/dev/null",
        folder_.path().string(), page);
    EXPECT_EQ(std::system(browse.c_str()), 0);
    return read_bytes(at("dom"));
  }
};

TEST_F(CommandLine, InfoCountsMacsAndParameters) {
  const auto json = json_of("info --model net.prototxt");
  EXPECT_EQ(json["format_version"], 1);
  EXPECT_EQ(json["conv_macs"], 9 * (64 * 3 * 12 + 64 * 12 * 16 + 16 * 16 * 8));
  EXPECT_EQ(json["dense_macs"], 128 * 6);
  EXPECT_EQ(json["parameters"], 28 * 12 + 109 * 16 + 145 * 8 + 129 * 6);
}

TEST_F(CommandLine, TestAgreesWithTheOracle) {
  const Graph other =
      make_model("other", R"(input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }
      layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" inner_product_param { num_output: 6 } }
      layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" })");
  const Tensor images = read_npy(at("images.npy"));
  const auto p = reference_forward(other, images.values(), 200)[other.outputs[0]];
  const auto q = reference_forward(net_, images.values(), 200)[net_.outputs[0]];
  double kl = 0;
  for (size_t i = 0; i < p.size(); ++i) kl += p[i] * std::log(p[i] / q[i]) / 200;
  // One label in four is the network's last choice, and the others its first.
  std::vector<float> labels(200);
  for (int i = 0; i < 200; ++i) {
    const auto [worst, best] = std::minmax_element(&q[6 * i], &q[6 * i] + 6);
    labels[i] = static_cast<float>((i % 4 == 0 ? worst : best) - &q[6 * i]);
  }
  write_npy(Tensor({200}, labels), at("labels.npy"));
  const auto json = json_of(
      "test -model net.prototxt --baseline other.prototxt --data images.npy --batch 7 "
      "--save-outputs q.npy");
  EXPECT_NEAR(number(json["kl"]), kl, 1e-5);
  EXPECT_EQ(json["top1"], 75);
  EXPECT_EQ(json["top5"], 75);
  EXPECT_LT(relative_error(read_npy(at("q.npy")).values(), q), 1e-5);
}

TEST_F(CommandLine, TimeGivesEveryLayerUnderEveryAlgorithm) {
  const auto json = json_of("time --model net.prototxt --algorithm all -iterations 3");
  EXPECT_EQ(json["forward_ms"]["count"], 3);
  EXPECT_EQ(json["layers"].size(), net_.nodes.size());
  std::map<std::string, nlohmann::json> algorithms;
  for (const auto& algorithm : json["layers"][2]["algorithms"])
    if (algorithm["direction"] == "forward") algorithms[algorithm["name"]] = algorithm;
  EXPECT_EQ(json["layers"][2]["algorithms"].size(), 3 * algorithms.size());
  EXPECT_EQ(algorithms.at("direct")["status"], "ok");
  EXPECT_EQ(algorithms.at("gemm")["status"], "ok");
  EXPECT_EQ(algorithms.at("gemm")["workspace_bytes"], 4 * 12 * 9 * 64);
  EXPECT_TRUE(algorithms.at("gemm")["median_ms"].is_number());
}

TEST_F(CommandLine, AGpuProfileRanksEnginesAndGivesNoTimes) {
  if (status_of("time --model net.prototxt --gpu-profile a100") == 2 &&
      read_bytes(at("stderr")).find("CUDA") != std::string::npos)
    GTEST_SKIP() << read_bytes(at("stderr"));
  EXPECT_THAT(read_bytes(at("stdout")), HasSubstr("cuDNN's predictions"));
  EXPECT_THAT(read_bytes(at("stdout")), HasSubstr("not exported from a device"));
  const auto json = json_of("time --model net.prototxt --gpu-profile a100");
  EXPECT_TRUE(json["forward_ms"].is_null());
  EXPECT_EQ(json["layers"][2]["algorithms"][0]["status"], "predicted");
  EXPECT_TRUE(json["layers"][2]["algorithms"][0]["median_ms"].is_null());
}

TEST_F(CommandLine, PlanningForAGpusProfileLeavesNoLayerWorsePlaced) {
  make_model("wide", kInput + convolution_text("a", "data", 32) + convolution_text("b", "a", 48) +
                         convolution_text("c", "b", 32));
  const std::string recipe =
      "--recipe prune2x.yaml --model wide.prototxt --data images.npy --set timing=false --set "
      "round_to=3 ";
  const std::string gpu = " --gpu-profile h100 --precision fp16";
  if (status_of("time --model wide.prototxt" + gpu) == 2 &&
      read_bytes(at("stderr")).find("CUDA") != std::string::npos)
    GTEST_SKIP() << read_bytes(at("stderr"));
  const auto findings = [&] {
    return json_of("explain --baseline wide.prototxt --model out/pruned.prototxt" +
                   gpu)["findings"];
  };
  json_of(recipe);
  EXPECT_FALSE(findings().empty());
  const auto planned = json_of(recipe + gpu);
  EXPECT_EQ(findings(), nlohmann::json::array());
  EXPECT_EQ(planned["gpu_prediction"]["worse_placed"], nlohmann::json::array());
  EXPECT_THAT(planned["verdict"].get<std::string>(), HasSubstr("This is a prediction"));
  const auto forced = json_of(recipe + gpu + " --set layers.b.keep=11");
  // cuDNN has a tensor-core engine that writes 11 channels, but prefers none that reads them.
  EXPECT_THAT(forced["warnings"].dump(), HasSubstr("to be padded: c"));
}

TEST_F(CommandLine, CaffesFlagsGiveCaffesLinesAtTheModelsOwnBatch) {
  make_model("five", R"(input: "data" input_shape { dim: 5 dim: 3 dim: 8 dim: 8 })" +
                         convolution_text("a", "data", 4));
  ASSERT_EQ(status_of("time -model five.prototxt -weights five.caffemodel -iterations 4 --batches "
                      "1,2 --csv runs.csv --data images.npy"),
            0);
  const std::string output = read_bytes(at("stdout"));
  for (const char* line :
       {"\nAverage Forward pass: [0-9.e-]+ ms.\n", "Average Backward pass: ",
        "Average Forward-Backward: ", "a\tforward: ", "batch 5;", "Images/s", "Wait for images"}) {
    EXPECT_THAT(output, ::testing::ContainsRegex(line));
  }
  const std::string csv = read_bytes(at("runs.csv"));
  EXPECT_EQ(std::count(csv.begin(), csv.end(), '\n'), 5);
}

TEST_F(CommandLine, SavedTimingsAreExplainedElsewhereAndUnlikeOnesWarn) {
  ASSERT_EQ(status_of("time --model net.prototxt --forward-only --json a.json"), 0);
  ASSERT_EQ(status_of("time --model net.prototxt --forward-only --batch 2 --json b.json"), 0);
  const auto json = json_of("explain --baseline a.json --model b.json");
  EXPECT_THAT(json["warnings"].dump(), HasSubstr("batch is '1' in one and '2'"));
  auto saved = nlohmann::json::parse(read_bytes(at("b.json")));
  for (const char* key : {"format_version", "prune_version", "warnings"}) saved.erase(key);
  EXPECT_EQ(json["compressed"]["time"], saved);
}

TEST_F(CommandLine, PaddingChangesWidthsAndNoOutput) {
  ASSERT_EQ(status_of("convert --model net.prototxt --pad-channels 16 --out wide/net.prototxt"), 0);
  const Graph wide = load("wide/net");
  EXPECT_EQ(wide.nodes[wide.find("c")].weight().dims(), (Dims{16, 16, 3, 3}));
  const std::vector<float> image = random_values(3 * 8 * 8);
  EXPECT_EQ(reference_forward(wide, image, 1)[wide.scores()],
            reference_forward(net_, image, 1)[net_.scores()]);
}

TEST_F(CommandLine, TheReportShowsEveryChartAndKeepsNamesAsText) {
  const std::string name = R"(=1+\"<img src=x onerror=document.title=7></svg>)";
  const std::string input = R"(input: "data" input_shape { dim: 1 dim: 16 dim: 32 dim: 32 })";
  make_model("before", input + convolution_text(name, "data", 64));
  make_model("after", input + convolution_text(name, "data", 17));
  ASSERT_EQ(
      status_of(
          "explain --baseline before.prototxt --model after.prototxt --forward-only --out why"),
      0);
  EXPECT_THAT(read_bytes(at("why/layers.csv")), HasSubstr(R"("model","'=1+""<img)"));
  EXPECT_THAT(read_bytes(at("why/report.html")), Not(HasSubstr("//")));  // No address of any kind.
  if (!has_browser()) GTEST_SKIP() << "there is no Chromium";
  const std::string dom = dom_of("why/report.html");
  EXPECT_THAT(dom, Not(HasSubstr("<img")));
  for (const char* part :
       {"<title>after.prototxt against", "class=\"verdict\"", ">Promised by MACs</text>",
        ">Roofline</text>", ">iteration</text>", "class=\"heat\"", "&lt;img src=x"})
    EXPECT_THAT(dom, HasSubstr(part));
}

TEST_F(CommandLine, ARunOfAnySizeIsBriefAndItsPageFitsAPhoneAndSorts) {
  std::string layers = convolution_text("layer0", "data", 16);
  for (int i = 1; i < 30; ++i)
    layers +=
        convolution_text(fmt::format("layer{}", i), fmt::format("layer{}", i - 1), 9 + i % 12);
  make_model("deep", kInput + layers);
  ASSERT_EQ(status_beyond_verdict(
                "--recipe 3C4x.yaml --set target.macs=2 --set calibration.images=30 --model "
                "deep.prototxt --data images.npy"),
            0);
  const std::string text = read_bytes(at("stdout"));
  EXPECT_LE(std::ranges::count(text, '\n'), 40);
  for (const char* part : {"What was done", "Warning: ", "report.html"})
    EXPECT_THAT(text, HasSubstr(part));
  folder_.write("phone.html", R"html(<iframe src="out/report.html" width="360" onload="
      const page = contentDocument, folded = [...page.querySelectorAll('details')];
      const closed = folded.every(one => !one.open);
      folded.forEach(one => one.open = true);
      const heading = [...page.querySelectorAll('th')].find(one => one.textContent === 'Width');
      heading.click();
      const rows = [...heading.closest('table').rows].slice(1);
      document.title = ['closed', closed, 'fits', page.documentElement.scrollWidth <= 360,
          'widths', rows[0].cells[1].textContent, rows.at(-1).cells[1].textContent,
          'reasons', rows.every(row => row.lastChild.textContent),
          page.querySelector('svg text').textContent, page.querySelectorAll('.bars').length].join(' ')"></iframe>)html");
  if (!has_browser()) GTEST_SKIP() << "there is no Chromium";
  EXPECT_THAT(
      dom_of("phone.html"),
      HasSubstr("<title>closed true fits true widths 20 9 reasons true Accuracy against speed 2<"));
}

TEST_F(CommandLine, AShippedRecipeRunsByNameOnTheUsersModel) {
  EXPECT_EQ(
      status_beyond_verdict(
          "--recipe prune2x.yaml --model net.prototxt --data images.npy --out result --verbose",
          "result"),
      0);
  EXPECT_THAT(read_bytes(at("stdout")), HasSubstr("Convolution MACs"));
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("Rebuild"));
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(at("result")))
    files.insert(entry.path().filename());
  EXPECT_EQ(files, (std::set<std::string>{"plan.yaml", "pruned.caffemodel", "pruned.prototxt",
                                          "report.html", "report.json"}));
}

TEST_F(CommandLine, BadInputExitsWithTwoAndSaysWhy) {
  for (const auto& [arguments, cause] : std::map<std::string, std::string>{
           {"info --model none.prototxt", "none.prototxt"},
           {"info --modle net.prototxt", "--modle"},
           {"--recipe none.yaml", "no such recipe"},
           {"time --model net.prototxt --algorithm fast", "gemm"},
           {"time --model net.prototxt --device abacus", "abacus"},
           {"time --model net.prototxt --precision fp16", "for GPUs"},
           {"time --model net.prototxt --precision fp8", "fp32 or fp16"},
           {"time --model net.prototxt --runtime cuda", "needs a GPU"},
           {"time --model net.prototxt --pin 1000", "processor 1000"},
           {"time --model net.prototxt --batches 1,x", "--batches"},
           {"explain --model net.prototxt --baseline a.json", "not one of each"},
           {"time --model net.prototxt --gpu-profile h9", "no such GPU profile"},
           {"time --model net.prototxt --gpu-profile net.prototxt", "not a GPU profile"},
           {"info --model net.prototxt --json net.prototxt", "overwritten"},
           {"info --model net.prototxt --input-shape 3x1", "3x224x224"}}) {
    EXPECT_EQ(status_of(arguments), 2) << arguments;
    EXPECT_THAT(read_bytes(at("stderr")), HasSubstr(cause));
    EXPECT_EQ(read_bytes(at("stdout")), "");
  }
}

TEST_F(CommandLine, AMissingGpuExitsWithTwoAndSaysWhatIsMissing) {
  EXPECT_EQ(status_of("time --model net.prototxt --device cuda:999"), 2);
  EXPECT_THAT(read_bytes(at("stderr")), ::testing::ContainsRegex("without CUDA|cuDNN|driver|GPU"));
}

TEST_F(CommandLine, WarnsWhenTheModelScoresNearChance) {
  folder_.write("wrong.yaml", "{mean: 255, std: -1}");
  const auto json = json_of(fmt::format(
      "test --model '{}' --data '{}' --preprocess wrong.yaml --iterations 4",
      example("vgg16.prototxt").string(), example("test-images-idx3-ubyte.gz").string()));
  EXPECT_THAT(json["warnings"].dump(), HasSubstr("near chance"));
}

TEST_F(CommandLine, BlamesTheModelAndNotItsInputsWhenTheBaselineDoesWell) {
  const std::string trained = example("vgg16.prototxt").string();
  json_of(fmt::format("convert --model '{}' --weights random --out ruined.prototxt", trained));
  folder_.write("right.yaml", "{color: gray, mean: 73, std: 90}");
  const std::string test =
      fmt::format("test --model ruined.prototxt --data '{}' --preprocess right.yaml --iterations 4",
                  example("test-images-idx3-ubyte.gz").string());
  EXPECT_THAT(json_of(test)["warnings"].dump(), HasSubstr("near chance"));
  EXPECT_THAT(
      json_of(fmt::format("{} --baseline '{}'", test, trained))["warnings"].dump(),
      ::testing::AllOf(HasSubstr("badly damaged"), ::testing::Not(HasSubstr("near chance"))));
}

}  // namespace
}  // namespace prune::testing
