#include "proto/caffe/writer.h"

#include <gmock/gmock.h>

#include "runtime/graph/parameters.h"
#include "tests/proto/models.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Graph training_network() {
  Graph graph = parse_model(R"(
    name: "net"
    layer { name: "train" type: "Data" top: "data" top: "label" include { phase: TRAIN } data_param { source: "train_lmdb" } }
    layer { name: "test" type: "Data" top: "data" top: "label" include { phase: TEST } data_param { source: "test_lmdb" } }
    layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" param { lr_mult: 3 } param { lr_mult: 2 }
            convolution_param { num_output: 4 kernel_size: 3 pad: 1 engine: CAFFE weight_filler { type: "msra" } } }
    layer { name: "noise" type: "Dropout" bottom: "conv" top: "conv" include { phase: TRAIN } }
    layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc" inner_product_param { num_output: 2 } }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" })");
  graph.values[graph.inputs[0]].shape = {3, 8, 6};
  infer_shapes(graph);
  return graph;
}

TEST(Writer, DeploysATrainingNetworkWithAnInputAndASoftmax) {
  const std::string text = caffe::deploy_prototxt(training_network());
  const Graph deployed = parse_model(text);
  EXPECT_EQ(deployed.name, "net");
  EXPECT_THAT(node_names(deployed), ElementsAre("conv", "fc", "prob"));
  EXPECT_EQ(deployed.shape(deployed.inputs[0]), (Shape{3, 8, 6}));
  EXPECT_THAT(text, ::testing::AllOf(HasSubstr("engine: CAFFE"), HasSubstr("msra"),
                                     HasSubstr("lr_mult: 3"), Not(HasSubstr("lmdb"))));
}

TEST(Writer, KeepsTheDeclaredBatchAndHasNoTrainingNetworkForADeployFile) {
  const Graph graph = parse_layer("ReLU");
  Warnings warnings;
  EXPECT_THAT(caffe::deploy_prototxt(graph), HasSubstr("dim: 4"));
  EXPECT_EQ(caffe::train_val_prototxt(graph, warnings), std::nullopt);
}

TEST(Writer, PutsSplitLayersAmongTheDataAndLossLayers) {
  Graph graph = training_network();
  Node vertical = graph.nodes[0];
  vertical.name = "conv_V";
  vertical.op = Convolution{5, {{3, 1, 2, 2}, {}}, 1, false};
  vertical.outputs = {graph.add_value("conv_V")};
  graph.nodes[0].op = Convolution{3, {{}, {3, 1, 1}}};
  graph.nodes[0].inputs = vertical.outputs;
  graph.nodes.insert(graph.nodes.begin(), vertical);
  infer_shapes(graph);

  Warnings warnings;
  const std::string text = caffe::train_val_prototxt(graph, warnings).value();
  EXPECT_THAT(warnings, ElementsAre());
  const Graph training = parse_model(text, caffe::Phase::train);
  ASSERT_THAT(node_names(training), ElementsAre("conv_V", "conv", "noise", "fc"));
  EXPECT_EQ(caffe::find_data_layer(training, caffe::Phase::train).value().source, "train_lmdb");
  EXPECT_EQ(training.nodes[0].parameters.size(), 1U)
      << "Caffe refuses more param entries than blobs";
  for (const int index : {0, 1}) {
    const auto& expected = *graph.nodes[index].as<Convolution>();
    const auto& actual = *training.nodes[index].as<Convolution>();
    EXPECT_EQ(actual.window, expected.window);
    EXPECT_EQ(actual.outputs, expected.outputs);
    EXPECT_EQ(actual.bias, expected.bias);
  }
}

TEST(Writer, KeepsOddNamesAsText) {
  for (const std::string name :
       {"a/b c", "\" } layer { name: \"x", "line\nbreak\\", "слой", "{}%s", "\xff\xfe"}) {
    Graph graph = parse_layer("InnerProduct", "inner_product_param { num_output: 2 }");
    graph.nodes[0].name = graph.values[graph.outputs[0]].name = name;
    randomise_parameters(graph, 1);
    const TemporaryFolder folder;
    caffe::write_weights(graph, folder.path() / "weights");
    Graph again = parse_model(caffe::deploy_prototxt(graph));
    caffe::read_weights(folder.path() / "weights", again);
    ASSERT_THAT(node_names(again), ElementsAre(name));
    EXPECT_EQ(again.values[again.outputs[0]].name, name);
    EXPECT_EQ(values_of(again.nodes[0].weight()), values_of(graph.nodes[0].weight()));
  }
}

TEST(Writer, GivesBackALayerThatItCannotRun) {
  EXPECT_THAT(caffe::deploy_prototxt(parse_layer("Power", "power_param { shift: 7 }")),
              ::testing::AllOf(HasSubstr("\"Power\""), HasSubstr("shift: 7")));
}

TEST(Writer, KeepsAForksDataLayerAConstantAndTheStage) {
  Graph graph = parse_model(R"(state { stage: "deploy" }
    layer { name: "data" type: "AnnotatedData" top: "data"  # as written
    }
    layer { name: "ones" type: "DummyData" top: "ones" dummy_data_param { shape { dim: [1, 3, 8, 6] } data_filler { value: 7 } } }
    layer { name: "sum" type: "Eltwise" bottom: "data" bottom: "ones" top: "sum" }
    layer { name: "aux" type: "InnerProduct" bottom: "sum" top: "aux" include { phase: TRAIN } inner_product_param { num_output: 2 } }
    layer { name: "head" type: "Novel" bottom: "sum" top: "head" include { stage: "deploy" } })");
  graph.values[graph.inputs[0]].shape = {3, 8, 6};
  infer_shapes(graph);
  const std::string deploy = caffe::deploy_prototxt(graph);
  EXPECT_THAT(node_names(parse_model(deploy)), ElementsAre("sum", "head"));
  EXPECT_THAT(deploy, HasSubstr("value: 7"));
  Warnings warnings;
  EXPECT_THAT(caffe::train_val_prototxt(graph, warnings).value(), HasSubstr("# as written"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("'aux' runs only in training")));
}

}  // namespace
}  // namespace prune::testing
