// Whole runs on ONNX models, and on layers with groups or shared weights.

#include <gmock/gmock.h>

#include "proto/data/arrays.h"
#include "prune/compress.h"
#include "prune/inputs/model.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_runtime.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;
using OtherNetworks = Workbench;

TEST_F(OtherNetworks, OnnxModelsComeOutSmallerAndReadBackTheSame) {
  write_npy(Tensor({60, 3, 12, 12}, random_values(60 * 3 * 12 * 12)), at("noise.npy"));
  for (const std::string name : {"mobile", "residual", "decoder", "detector"}) {
    SCOPED_TRACE(name);
    CompressOptions options = recipe("target: 1.2\nround_to: 1");
    options.model = Path(PRUNE_SOURCE_DIR) / "tests/data/onnx" / (name + ".onnx");
    options.data = options.test_data = at("noise.npy");
    const auto report = nlohmann::json::parse(compress(options).json);
    EXPECT_LE(1.2 * report["compressed"]["conv_macs"].get<double>(),
              report["original"]["conv_macs"].get<double>());

    TestOptions again;
    again.model = at("out/pruned.onnx");
    again.baseline = options.model;
    again.data = options.data;
    const auto result = nlohmann::json::parse(test(again).json);
    const char* key = result["kl"].is_null() ? "output_error" : "kl";
    EXPECT_NEAR(result[key].get<double>(), report["compressed"][key].get<double>(), 1e-6);
    EXPECT_LT(result[key].get<double>(), 0.1);
    const std::string bytes = read_bytes(again.model);
    for (const char* kept : {"image", "answer", "cat, dog"})
      EXPECT_NE(bytes.find(kept), std::string::npos) << kept;
    EXPECT_EQ(bytes.find("Erf") != std::string::npos, name == "detector");
  }
}

TEST_F(OtherNetworks, CompressedAndConvertedModelsAnswerInOnnxRuntimeAsTheyDoHere) {
  REQUIRE_ONNX_RUNTIME();
  const Shape shape{3, 12, 12};
  const Tensor images({2, 3, 12, 12}, random_values(2 * shape.size(), 7));
  Recipe recipe;
  recipe.target = {Target::Kind::macs, 1.3};
  recipe.round_to = 1;
  recipe.timing = false;
  std::vector<Model> models;
  std::vector<std::string> written;
  for (const Model& model :
       {Model::load(PRUNE_SOURCE_DIR "/tests/data/onnx/mobile.onnx"),
        Model::load(PRUNE_SOURCE_DIR "/tests/data/onnx/residual.onnx"),
        Model::load(PRUNE_SOURCE_DIR "/tests/data/onnx/decoder.onnx"),
        Model::load(
            {.model = at("net.prototxt"), .weights = kRandomWeights, .input_shape = shape})}) {
    models.push_back(
        compress(model, Images::from_memory(random_values(60 * shape.size()), shape), recipe)
            .model);
    written.push_back(models.back().to_onnx());
  }
  const std::vector<Tensor> answers = answers_in_onnx_runtime(written, images);
  for (size_t i = 0; i < models.size(); ++i) {
    const Graph& graph = models[i]->graph;
    EXPECT_LT(relative_error(answers[i].values(),
                             reference_forward(graph, random_values(2 * shape.size(), 7),
                                               2)[graph.outputs.back()]),
              1e-4)
        << i;
  }
}

TEST_F(OtherNetworks, OnnxRuntimeIsFoundInTheActiveEnvironmentAndTimed) {
  REQUIRE_ONNX_RUNTIME();
  ASSERT_EQ(
      status_of("time --model net.prototxt --runtime onnxruntime --iterations 3 --json t.json",
                fmt::format("VIRTUAL_ENV='{}'", onnx_environment().string())),
      0)
      << read_bytes(at("stderr"));
  const auto timing = nlohmann::json::parse(read_bytes(at("t.json")));
  EXPECT_GT(number(timing["forward_ms"]["median"]), 0);
  EXPECT_THAT(timing["device"]["onnxruntime"].get<std::string>(), ::testing::StartsWith("1."));
}

TEST_F(OtherNetworks, AGroupedConvolutionLosesAsManyFromEachGroupAndRepairsThat) {
  Graph graph = make_model("net", kInput + convolution_text("a", "data", 8) + R"(
    layer { name: "b" type: "Convolution" bottom: "a" top: "b" convolution_param { num_output: 6 kernel_size: 3 group: 2 } })");
  // Each group of four gets one channel twice, so one can go at no cost.
  for (Parameter& parameter : graph.nodes[0].parameters)
    parameter.tensor = parameter.tensor.gather(0, std::array{0, 1, 2, 0, 4, 5, 5, 7});
  save_weights(graph, "net");
  EXPECT_LT(number(run("layers: {a: {keep: 6}}")["compressed"]["output_error"]), 1e-5);
  const Graph pruned = load("out/pruned");
  EXPECT_EQ(pruned.nodes[pruned.find("b")].weight().dims(), (Dims{6, 3, 3, 3}));
  EXPECT_REFUSED(run("layers: {a: {keep: 5}}"), "multiple of 2");
}

TEST_F(OtherNetworks, TwinsStayTwins) {
  std::string text = R"(input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }
    layer { name: "halves" type: "Slice" bottom: "data" top: "l0" top: "r0" slice_param { axis: 2 } })";
  for (const char* side : {"l", "r"}) {
    for (int depth = 1; depth <= 3; ++depth) {
      text +=
          fmt::format(R"(layer {{ name: "{0}{1}" type: "Convolution" bottom: "{0}{2}" top: "{0}{1}"
        param {{ name: "w{1}" }} param {{ name: "b{1}" }} convolution_param {{ num_output: 8 kernel_size: 2 }} }})",
                      side, depth, depth - 1);
    }
  }
  make_model("net", text);
  run("target: 1.5\nround_to: 1");
  const Graph pruned = load("out/pruned");
  EXPECT_LT(pruned.nodes[pruned.find("l2")].weight().size(), 8 * 8 * 4);
  for (const std::string depth : {"1", "2", "3"}) {
    const Node& left = pruned.nodes[pruned.find("l" + depth)];
    EXPECT_EQ(relative_error(left.weight().values(),
                             pruned.nodes[pruned.find("r" + depth)].weight().values()),
              0);
    EXPECT_EQ(left.parameters[0].shared_as, "w" + depth);
  }
}

TEST_F(OtherNetworks, AnAbsentOnnxRuntimeSaysHowToGetIt) {
  EXPECT_EQ(
      status_of("time --model net.prototxt --runtime onnxruntime", "ORT_DYLIB_PATH=./none.so"), 2);
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("pip install onnxruntime"));
}

TEST_F(OtherNetworks, TimeTakesCaffesFlagsForOnnxAndRefusesThoseThatARuntimeWouldIgnore) {
  EXPECT_EQ(
      status_of("time -model " PRUNE_SOURCE_DIR
                "/tests/data/onnx/residual.onnx -iterations 2 --input-shape 3x12x12 --whole-only"),
      0);
  EXPECT_EQ(status_of("time --model net.prototxt --runtime caffe --algorithm winograd"), 2);
}

}  // namespace
}  // namespace prune::testing
