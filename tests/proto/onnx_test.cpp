// The models in tests/data/onnx come with ONNX Runtime's answers.

#include <gmock/gmock.h>

#include "proto/caffe/reader.h"
#include "proto/caffe/translation.h"
#include "proto/caffe/writer.h"
#include "proto/data/arrays.h"
#include "proto/onnx/reader.h"
#include "proto/onnx/writer.h"
#include "runtime/cpu/cpu_device.h"
#include "tests/proto/models.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_runtime.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

Path fixture(const std::string& name) { return Path(PRUNE_SOURCE_DIR) / "tests/data/onnx" / name; }

Graph read_onnx(const Path& path) {
  return onnx::read_model(path, [](const Shape& declared) { return declared; });
}

Graph from_bytes(const std::string& bytes) {
  const TemporaryFolder folder;
  return read_onnx(folder.write("net.onnx", bytes));
}

Graph through_caffe(const Graph& graph) {
  const TemporaryFolder folder;
  const Graph translated = caffe::translated(graph);
  caffe::write_weights(translated, folder.path() / "net.caffemodel");
  Graph result = parse_model(caffe::deploy_prototxt(translated));
  caffe::read_weights(folder.path() / "net.caffemodel", result);
  return result;
}

double distance_from_onnx_runtime(const Graph& graph, const std::string& name) {
  const auto device = cpu::make_device();
  const auto program = device->compile(graph, {graph.inputs, graph.outputs, {2}});
  program->write(graph.inputs[0], read_npy(fixture("images.npy")).values());
  program->run();
  std::vector<float> answer(2 * graph.shape(graph.outputs.back()).size());
  program->read(graph.outputs.back(), answer);
  return relative_error(answer, read_npy(fixture(name + ".npy")).values());
}

TEST(Onnx, AnswersAsOnnxRuntimeDoesAfterEveryRoundTrip) {
  for (const std::string name : {"mobile", "residual", "decoder"}) {
    SCOPED_TRACE(name);
    const Graph graph = read_onnx(fixture(name + ".onnx"));
    EXPECT_LT(distance_from_onnx_runtime(graph, name), 1e-5);
    EXPECT_LT(distance_from_onnx_runtime(from_bytes(onnx::rewritten_model(graph)), name), 1e-5);
    EXPECT_LT(distance_from_onnx_runtime(from_bytes(onnx::exported_model(graph)), name), 1e-5);
    if (name == "decoder") continue;
    EXPECT_LT(distance_from_onnx_runtime(through_caffe(graph), name), 1e-5);
  }
}

TEST(Onnx, NotesAWidthThatTheModelComputesWithButNotAHeight) {
  const Graph graph = read_onnx(fixture("detector.onnx"));
  std::vector<std::string> noted;
  for (const Value& value : graph.values) {
    if (value.width_is_read) noted.push_back(value.name);
  }
  EXPECT_THAT(noted, ::testing::ElementsAre("relu1:0"));
}

TEST(Onnx, AFarBoundLeavesValuesExactInCaffe) {
  const Graph graph = through_caffe(
      chain({3, 1, 1}, {Activation{Activation::Kind::ramp, 0, {1, 0, -1e9F, 3e38F}}}));
  const std::vector<float> values{-0.1F, 0.3F, 7};
  EXPECT_EQ(reference_forward(graph, values, 1)[graph.outputs.back()], values);
}

TEST(Onnx, ConversionNamesTheOperatorThatCannotGo) {
  EXPECT_REFUSED(caffe::translated(read_onnx(fixture("decoder.onnx"))), "'pad1'", "Pad");
  EXPECT_REFUSED(caffe::translated(read_onnx(fixture("detector.onnx"))), "'erf20'", "Erf");
  EXPECT_REFUSED(onnx::exported_model(chain({2, 4, 4}, {Lrn{3, 1, 1, 1, false}})), "'n0'",
                 "within a channel");
  EXPECT_REFUSED(onnx::exported_model(parse_layer("Python")), "'layer'", "Python");
}

TEST(Onnx, RandomGraphsSurviveBothFormatsOrAreRefused) {
  std::array<int, 2> converted{};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Graph whole = random_graph(seed);
    const Graph graph = whole.extract(whole.schedule({0}, whole.outputs));
    const std::vector<float> input = random_values(graph.shape(0).size());
    const auto answer = [&](const Graph& one) {
      return reference_forward(one, input, 1)[one.outputs.back()];
    };
    for (const int format : {0, 1}) {
      try {
        const Graph result =
            format == 0 ? from_bytes(onnx::exported_model(graph)) : through_caffe(graph);
        EXPECT_LT(relative_error(answer(result), answer(graph)), 1e-4)
            << "seed " << seed << ", format " << format;
        ++converted[format];
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr("cannot be written")) << "seed " << seed;
      }
    }
  }
  EXPECT_THAT(converted, ::testing::Each(::testing::Gt(45)));
}

TEST(Onnx, TheOperatorsOfTensorsAreExportedAsOnnxRuntimeRunsThem) {
  REQUIRE_ONNX_RUNTIME();
  const auto graphs = tensor_operator_graphs();
  std::vector<std::string> models;
  models.reserve(graphs.size());
  for (const auto& entry : graphs) models.push_back(onnx::exported_model(entry.second));
  const Tensor images({2, 2, 3, 4}, random_values(48));
  const std::vector<Tensor> answers = answers_in_onnx_runtime(models, images);
  for (size_t i = 0; i < graphs.size(); ++i) {
    const auto& [name, graph] = graphs[i];
    EXPECT_LT(relative_error(answers[i].values(),
                             reference_forward(graph, images.values(), 2)[graph.outputs[0]]),
              1e-5)
        << name;
  }
}

TEST(Onnx, ALargeModelKeepsItsWeightsInASecondFile) {
  const TemporaryFolder folder;
  const Graph graph = chain({3, 8, 8}, {Convolution{32, Window::square(3)}, Dense{7}});
  const Path file = folder.path() / "large.onnx";
  onnx::save_model(graph, file);
  EXPECT_FALSE(exists(folder.path() / "large.onnx.data"));
  onnx::save_model(graph, file, 10000);
  EXPECT_LT(file_size(file), 1000);
  const Graph read = read_onnx(file);
  const std::vector<float> input = random_values(graph.shape(0).size());
  EXPECT_EQ(reference_forward(read, input, 1)[read.outputs[0]],
            reference_forward(graph, input, 1)[graph.outputs[0]]);
}

TEST(Onnx, ExternalDataStaysInsideTheModelsFolder) {
  const TemporaryFolder folder;
  const std::string data = read_bytes(fixture("residual.data"));
  std::string model = read_bytes(fixture("residual.onnx"));
  const Path file = folder.write("model/net.onnx", model);
  EXPECT_REFUSED(read_onnx(file), "net.onnx", "residual.data");
  folder.write("model/residual.data", data.substr(0, 500));
  EXPECT_REFUSED(read_onnx(file), "cut short");

  remove(folder.path() / "model/residual.data");
  create_symlink(folder.write("outer.data", data), folder.path() / "model/residual.data");
  EXPECT_REFUSED(read_onnx(file), "outside the model's folder");
  for (size_t at = 0; (at = model.find("residual.data")) != std::string::npos;)
    model.replace(at, 13, "../outer.data");
  EXPECT_REFUSED(read_onnx(folder.write("model/net.onnx", model)), "outside the model's folder");
}

TEST(Onnx, BrokenFilesAreCalledWhatTheyAre) {
  EXPECT_REFUSED(from_bytes(read_bytes(fixture("mobile.onnx")).substr(0, 900)), "net.onnx",
                 "truncated");
  EXPECT_REFUSED(from_bytes("version https://git-lfs.github.com/spec/v1\n"), "Git LFS");
}

}  // namespace
}  // namespace prune::testing
