// Networks with layers that cannot be run, or in other dialects.

#include "tests/prune/workbench.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

using ForeignLayers = Workbench;

TEST_F(ForeignLayers, TheBackboneIsPrunedAndTheHeadComesBackUnchanged) {
  const std::string normalise =
      R"(layer { name: "norm" type: "Normalize" bottom: "b" top: "norm"  # a } in a comment
    norm_param { across_spatial: false scale_filler { type: "con}stant" value: 20 } } })";
  const std::string head =
      R"(layer { name: "boxes" type: "Convolution" bottom: "norm" top: "boxes" param { lr_mult: 3 } convolution_param { num_output: 1 kernel_size: 1 bias_term: false } })";
  Graph graph = make_model("net", kInput + convolution_text("a", "data", 16) +
                                      convolution_text("b", "a", 6) + normalise + head);
  graph.nodes[graph.find("norm")].parameters = {{Tensor({6}, 20.0F)}};
  graph.nodes[graph.find("boxes")].parameters = {{Tensor({1, 6, 1, 1}, {1, 2, 3, 4, 5, 6})}};
  save_weights(graph, "net");
  const auto report = run("target: {macs: 2}\nround_to: 1\nmethods: prune\nfinetune: {epochs: 1}");
  EXPECT_THAT(report["layers"][1]["held"].get<std::string>(), HasSubstr("'norm'"));
  EXPECT_TRUE(report["compressed"]["output_error"].is_number());
  EXPECT_THAT(read_bytes(at("out/pruned.prototxt")), HasSubstr(normalise + "\n" + head));
  const Graph pruned = load("out/pruned");
  EXPECT_EQ(pruned.nodes[pruned.find("b")].weight().dims(), (Dims{6, 8, 3, 3}));
  EXPECT_EQ(pruned.nodes[pruned.find("norm")].weight().data()[5], 20);
  EXPECT_EQ(pruned.nodes[pruned.find("boxes")].weight().data()[5], 6);
}

TEST_F(ForeignLayers, V0PaddingMovesIntoTheLayerAfterIt) {
  const Graph graph =
      make_model("old", R"(input: "data" input_dim: 1 input_dim: 3 input_dim: 8 input_dim: 8
      layers { layer { name: "pad" type: "padding" pad: 2 } bottom: "data" top: "padded" }
      layers { layer { name: "c" type: "conv" num_output: 4 kernelsize: 5 stride: 2 blobs_lr: 3 } bottom: "padded" top: "c" }
      layers { layer { name: "r" type: "relu" } bottom: "c" top: "c" }
      layers { layer { name: "p" type: "pool" pool: AVE kernelsize: 2 stride: 2 } bottom: "c" top: "p" }
      layers { layer { name: "fc" type: "innerproduct" num_output: 2 biasterm: false } bottom: "p" top: "fc" })");
  ASSERT_EQ(graph.nodes.size(), 4);
  EXPECT_EQ(graph.nodes[0].as<Convolution>()->window, Window::square(5, 2, 2));
  EXPECT_EQ(graph.nodes[0].parameters[0].rate_factor, 3);
  EXPECT_EQ(graph.nodes[2].as<Pooling>()->kind, Pooling::Kind::average);
  EXPECT_EQ(graph.nodes[3].parameters.size(), 1);
}

TEST_F(ForeignLayers, AForksDepthwiseLayerIsWrittenAsAStockOneAndItsRoundingHolds) {
  const Graph graph = make_model("net", kInput + convolution_text("a", "data", 8) + R"(
      layer { name: "dw" type: "ConvolutionDepthwise" bottom: "a" top: "dw" convolution_param { num_output: 8 kernel_size: 3 pad: 1 } }
      layer { name: "p" type: "Pooling" bottom: "dw" top: "p" pooling_param { kernel_size: 3 stride: 2 ceil_mode: false } })" +
                                            convolution_text("z", "p", 2));
  EXPECT_EQ(graph.shape(graph.outputs[0]), (Shape{2, 3, 3}));
  run("layers: {a: {keep: 5}}");
  EXPECT_THAT(read_bytes(at("out/pruned.prototxt")), Not(HasSubstr("Depthwise")));
  const Graph pruned = load("out/pruned");
  EXPECT_EQ(pruned.nodes[pruned.find("dw")].as<Convolution>()->groups, 5);
  EXPECT_EQ(pruned.shape(pruned.outputs[0]), (Shape{2, 3, 3}));
}

TEST_F(ForeignLayers, LayersOfOneNameGetTheirOwnWeightsAndTheirOwnNames) {
  const auto layer = [](const char* bottom, const char* top, int outputs) {
    return fmt::format(
        R"(layer {{ name: "c" type: "Convolution" bottom: "{}" top: "{}" convolution_param {{ num_output: {} kernel_size: 1 }} }})",
        bottom, top, outputs);
  };
  Graph graph = make_model("net", kInput + layer("data", "x", 5) + layer("x", "y", 2));
  EXPECT_EQ(graph.nodes[1].name, "c_2");
  graph.nodes[1].name = "c";
  save_weights(graph, "net");
  EXPECT_EQ(
      relative_error(load("net").nodes[1].weight().values(), graph.nodes[1].weight().values()), 0);
}

}  // namespace
}  // namespace prune::testing
