#include <gmock/gmock.h>

#include "proto/caffe/solver.h"
#include "tests/proto/models.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kRelu = R"( layer { name: "relu" type: "ReLU" bottom: "data" top: "out" } )";

TEST(Prototxt, ReadsEveryWayOfDeclaringTheInput) {
  for (
      const std::string declaration :
      {kInputLayer, R"(input: "data" input_dim: 1 input_dim: 3 input_dim: 8 input_dim: 6)",
       R"(input: "data" input_shape { dim: [10, 3, 8, 6] })",
       R"(input: "info" input_shape { dim: 1 dim: 3 } input: "data" input_shape { dim: [1, 3, 8, 6] })",
       R"(layer { name: "d" type: "DummyData" top: "data" top: "label" dummy_data_param { shape { dim: [2, 3, 8, 6] } shape { dim: 2 } } })",
       R"(layer { name: "d" type: "DummyData" top: "data" dummy_data_param { num: 2 channels: 3 height: 8 width: 6 } })",
       R"(layer { name: "d" type: "MemoryData" top: "data" top: "label" memory_data_param { batch_size: 2 channels: 3 height: 8 width: 6 } })"}) {
    const Graph graph = parse_model(declaration + kRelu);
    ASSERT_EQ(graph.inputs.size(), 1U) << declaration;
    EXPECT_EQ(graph.shape(graph.inputs[0]), (Shape{3, 8, 6})) << declaration;
  }
}

TEST(Prototxt, UpgradesV1Layers) {
  const Graph graph = parse_model(R"(
    layers { name: "data" type: DATA top: "data" top: "label" data_param { source: "absent" batch_size: 7 crop_size: 5 scale: 0.5 mean_file: "mean" } }
    layers { name: "conv" type: CONVOLUTION bottom: "data" top: "conv" blobs_lr: 1 blobs_lr: 2 weight_decay: 1 weight_decay: 0
             convolution_param { num_output: 4 kernel_size: 3 } }
    layers { name: "relu" type: RELU bottom: "conv" top: "conv" }
    layers { name: "fc" type: INNER_PRODUCT bottom: "conv" top: "fc" inner_product_param { num_output: 2 } }
    layers { name: "loss" type: SOFTMAX_LOSS bottom: "fc" bottom: "label" })");
  ASSERT_THAT(node_names(graph), ElementsAre("conv", "relu", "fc"));
  EXPECT_EQ(graph.nodes[0].as<Convolution>()->window, Window::square(3));
  EXPECT_EQ(graph.nodes[0].parameters[1].rate_factor, 2);
  EXPECT_EQ(graph.nodes[0].parameters[1].decay_factor, 0);
  EXPECT_TRUE(graph.nodes[1].is_plain_relu());
  EXPECT_TRUE(graph.nodes[2].is<Dense>());
  const auto data = caffe::find_data_layer(graph, caffe::Phase::test).value();
  EXPECT_EQ(data.source, "absent");
  EXPECT_EQ(data.batch, 7);
  EXPECT_EQ(data.preprocess.crop, 5);
  EXPECT_EQ(data.preprocess.mean_file, "mean");
  EXPECT_THAT(data.preprocess.std, ElementsAre(2));
}

TEST(Prototxt, KeepsTheLayersOfOnePhase) {
  const std::string text = R"(
    state { stage: "val" }
    layer { name: "train" type: "Data" top: "data" top: "label" include { phase: TRAIN } data_param { source: "a" } }
    layer { name: "test" type: "ImageData" top: "data" top: "label" include { phase: TEST } transform_param { mean_value: [1, 2, 3] }
            image_data_param { source: "b" root_folder: "images/" new_height: 9 new_width: 8 } }
    layer { name: "noise" type: "Dropout" bottom: "data" top: "data" exclude { phase: TEST } }
    layer { name: "staged" type: "TanH" bottom: "data" top: "data" include { stage: "val" phase: TEST } }
    layer { name: "unstaged" type: "TanH" bottom: "data" top: "data" include { not_stage: "val" } }
    layer { name: "relu" type: "ReLU" bottom: "data" top: "out" }
    layer { name: "accuracy" type: "Accuracy" bottom: "out" bottom: "label" top: "accuracy" })";
  const Graph graph = parse_model(text);
  EXPECT_THAT(node_names(graph), ElementsAre("staged", "relu"));
  EXPECT_THAT(node_names(parse_model(text, caffe::Phase::train)), ElementsAre("noise", "relu"));
  ASSERT_EQ(graph.inputs.size(), 1U);
  EXPECT_FALSE(graph.shape(graph.inputs[0]).known());
  EXPECT_THAT(graph.outputs, ElementsAre(graph.nodes[1].output()));
  EXPECT_EQ(caffe::find_data_layer(graph, caffe::Phase::train).value().source, "a");
  const auto data = caffe::find_data_layer(graph, caffe::Phase::test).value();
  EXPECT_EQ(data.root_folder, "images/");
  EXPECT_EQ(data.preprocess.color, Color::bgr);
  EXPECT_EQ(data.preprocess.stretch_height, 9);
  EXPECT_THAT(data.preprocess.mean, ElementsAre(1, 2, 3));
}

TEST(Prototxt, GivesEachInPlaceWriteItsOwnValue) {
  const Graph graph = parse_model(kInputLayer + std::string(kRelu) + R"(
    layer { name: "before" type: "Sigmoid" bottom: "out" top: "side" }
    layer { name: "in_place" type: "TanH" bottom: "out" top: "out" }
    layer { name: "after" type: "Eltwise" bottom: "out" bottom: "side" top: "sum" })");
  EXPECT_EQ(graph.nodes[1].input(), graph.nodes[0].output());
  EXPECT_EQ(graph.nodes[3].input(), graph.nodes[2].output());
  EXPECT_NE(graph.nodes[2].input(), graph.nodes[2].output());
}

TEST(Prototxt, ReadsKernelsByAxisOrRepeated) {
  const Window expected{{3, 2, 1}, {1, 1, 0}};
  for (const std::string window :
       {"kernel_h: 3 kernel_w: 1 stride_h: 2 stride_w: 1 pad_h: 1 pad_w: 0",
        "kernel_size: 3 kernel_size: 1 stride: [2, 1] pad: [1, 0]"}) {
    EXPECT_EQ(parse_layer("Convolution", "convolution_param { num_output: 2 " + window + "}")
                  .nodes[0]
                  .as<Convolution>()
                  ->window,
              expected);
  }
  EXPECT_EQ(
      parse_layer(
          "Pooling",
          "pooling_param { kernel_h: 3 kernel_w: 1 stride_h: 2 stride_w: 1 pad_h: 1 pad_w: 0 }")
          .nodes[0]
          .as<Pooling>()
          ->window,
      expected);
}

TEST(Prototxt, WarnsOfForkOnlyFields) {
  const TemporaryFolder folder;
  Warnings warnings;
  const Path path = folder.write("fork.prototxt", kInputLayer + std::string(R"(
    layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" quantize_param { bits: 8 mode: FAST }
            convolution_param { num_output: 2 cudnn_math: 1 kernel_size: 3 } })"));
  const Graph graph = caffe::read_prototxt(path, caffe::Phase::test, warnings);
  EXPECT_EQ(graph.nodes[0].as<Convolution>()->window, Window::square(3));
  EXPECT_THAT(warnings, ElementsAre(::testing::AllOf(HasSubstr("fork.prototxt"),
                                                     HasSubstr("quantize_param, cudnn_math"))));
}

TEST(Prototxt, KeepsWhatItCannotRunAsOpaque) {
  EXPECT_THAT(parse_layer("Python").nodes[0].as<Opaque>()->reason, HasSubstr("'Python'"));
  EXPECT_TRUE(parse_layer("Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 2 }")
                  .nodes[0]
                  .is<Opaque>());
  EXPECT_TRUE(parse_layer("Softmax", "softmax_param { axis: 2 }").nodes[0].is<Opaque>());
  EXPECT_TRUE(
      parse_layer("Convolution", "convolution_param { num_output: 2 kernel_size: [1, 1, 1] }")
          .nodes[0]
          .is<Opaque>());
}

TEST(Prototxt, RefusesFaultsWithTheFileAndTheLineOrLayer) {
  const std::string relu = kRelu;
  EXPECT_REFUSED(parse_model("name: \"x\"\n\nlayer { name: 5 }"), "net.prototxt:3:");
  EXPECT_REFUSED(parse_model(""), "net.prototxt", "no layers");
  EXPECT_REFUSED(parse_model("base_lr: 0.1"), "solver");
  EXPECT_REFUSED(parse_model(relu), "net.prototxt", "'relu'", "bottom 'data'");
  EXPECT_REFUSED(parse_model(kInputLayer + relu + relu), "'relu'", "already writes");
  EXPECT_REFUSED(parse_model("input: \"data\" input_dim: 1" + relu), "four input_dim");
  EXPECT_REFUSED(parse_model("input: \"data\" input_shape { dim: [1, 0, 2, 2] }" + relu),
                 "1x0x2x2");
  EXPECT_REFUSED(parse_model("layers { name: \"old\" type: RELU }" + relu), "mixes");
  EXPECT_REFUSED(parse_model("layers { layer { name: \"ancient\" type: \"magic\" } }"), "'ancient'",
                 "V0");
  EXPECT_REFUSED(parse_layer("Convolution", "convolution_param { num_output: 2 }"), "'layer'",
                 "kernel_size");
  EXPECT_REFUSED(
      parse_layer("Convolution", "convolution_param { num_output: 2 kernel_size: 1 kernel_h: 1 }"),
      "both");
}

TEST(Prototxt, TakesLabelsInALayerOfTheirOwnAndAMaskOfEveryPixel) {
  const Graph graph = parse_model(std::string(kInputLayer) + R"(
    layer { name: "label" type: "Input" top: "label" input_param { shape { dim: 4 } } }
    layer { name: "masked" type: "Scale" bottom: "data" bottom: "data" top: "masked" scale_param { axis: 0 } })");
  ASSERT_TRUE(graph.nodes[0].is<Eltwise>());
  EXPECT_EQ(graph.nodes[0].as<Eltwise>()->kind, Eltwise::Kind::product);
}

TEST(Prototxt, RefusesPoolingThatIsSetForOneAxisOrTwice) {
  for (const std::string settings : {"pad_w: 1", "stride_h: 2", "kernel_h: 2 kernel_w: 2"})
    EXPECT_REFUSED(parse_layer("Pooling", "pooling_param { kernel_size: 2 " + settings + " }"),
                   "layer 'layer'", "for each of the two");
}

TEST(Prototxt, FillsADeconvolutionAsItsFillerSays) {
  Graph graph =
      parse_layer("Deconvolution",
                  "convolution_param { num_output: 1 kernel_size: 1 weight_filler { value: 3 } }");
  caffe::fill_parameters(graph, 0);
  EXPECT_EQ(values_of(graph.nodes[0].weight()), std::vector<float>(3, 3));
}

}  // namespace
}  // namespace prune::testing
