// What a compiled program promises besides its arithmetic.

#include "runtime/graph/costs.h"
#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

Graph two_layers() {
  return chain({5, 6, 7}, {Convolution{19, Window::square(3, 1, 1)}, Activation{},
                           Convolution{6, Window::square(3)}});
}

TEST_P(DeviceTest, DescribesItself) {
  const DeviceDescription description = device_->description();
  EXPECT_FALSE(description.name.empty());
  EXPECT_FALSE((description.is_gpu() ? description.cuda : description.onednn).empty());
}

TEST_P(DeviceTest, FusesAReluUnlessForbiddenOrItsInputIsWanted) {
  Graph graph = two_layers();
  const auto is_fused = [&](bool fuse) {
    return device_->compile(graph, {graph.inputs, graph.outputs, {.fuse = fuse}})
               ->algorithm_of(1) == Program::kFused;
  };
  EXPECT_TRUE(is_fused(true));
  EXPECT_FALSE(is_fused(false));
  EXPECT_TRUE(matches_oracle(graph, {.fuse = false}));
  graph.outputs.push_back(1);
  EXPECT_FALSE(is_fused(true));
  EXPECT_TRUE(always_matches_oracle(graph));
}

TEST_P(DeviceTest, RunsResidualBlocksWhoeverElseReadsTheirShortcuts) {
  Graph graph = residual_blocks({19, 9, 9}, 3);
  EXPECT_TRUE(always_matches_oracle(graph));
  graph.outputs.push_back(graph.append("late", Activation{}, {graph.nodes[0].output()}));
  EXPECT_TRUE(always_matches_oracle(graph));
}

TEST_P(DeviceTest, PadsAShortBatchWithZeros) {
  const Graph graph = two_layers();
  const int64_t size = graph.shape(0).size();
  const std::vector<float> two = random_values(2 * size);
  std::vector<float> padded = two;
  padded.resize(4 * size);
  for (const std::string& algorithm : algorithm_names()) {
    const auto program =
        device_->compile(graph, {graph.inputs, graph.outputs, GetParam().adjusted({4, algorithm})});
    program->write(0, random_values(4 * size, 2));
    program->write(0, two);
    program->run();
    EXPECT_EQ(read_value(*program, graph, 0, 4), padded);
    EXPECT_LE(
        relative_error(read_value(*program, graph, 3, 2), reference_forward(graph, two, 2)[3]),
        GetParam().tolerance);
  }
}

TEST_P(DeviceTest, RunsFromTheMiddleAndKeepsItsInputForTheNextRun) {
  const Graph graph = two_layers();
  const auto expected = reference_forward(graph, random_values(2 * graph.shape(0).size()), 2);
  for (const std::string& algorithm : algorithm_names()) {
    const auto program = device_->compile(graph, {{1}, {3}, GetParam().adjusted({2, algorithm})});
    program->write(1, expected[1]);
    program->timed_run(3);
    EXPECT_LE(relative_error(read_value(*program, graph, 3, 2), expected[3]), GetParam().tolerance);
    EXPECT_EQ(read_value(*program, graph, 1, 2), expected[1]);
  }
}

TEST_P(DeviceTest, PassesAnInputThroughWhenItIsTheOutput) {
  const Graph graph = two_layers();
  const std::vector<float> values = random_values(graph.shape(2).size());
  const auto program = device_->compile(graph, {{2}, {2}});
  program->write(2, values);
  program->run();
  EXPECT_EQ(read_value(*program, graph, 2, 1), values);
}

TEST_P(DeviceTest, OutlivesTheGraphItWasCompiledFrom) {
  Graph graph = two_layers();
  const std::vector<float> input = random_values(graph.shape(0).size());
  const auto expected = reference_forward(graph, input, 1);
  const auto program = device_->compile(graph, {graph.inputs, graph.outputs});
  graph.nodes[0].parameters[1].tensor.mutable_values()[0] = 100;
  graph.nodes.clear();
  program->write(0, input);
  program->run();
  EXPECT_LE(relative_error(read_value(*program, graph, 3, 1), expected[3]), GetParam().tolerance);
}

TEST_P(DeviceTest, ReusesActivationMemoryAlongAChain) {
  const Graph graph =
      chain({16, 8, 8}, std::vector<Operator>(12, Convolution{16, Window::square(3, 1, 1)}));
  const MemoryUse memory = device_->compile(graph, {graph.inputs, graph.outputs})->memory();
  EXPECT_EQ(memory.weight_bytes, 4 * costs_of(graph).parameters);
  EXPECT_LE(memory.activation_bytes, 3 * 4 * graph.shape(0).size());
}

TEST_P(DeviceTest, RefusesAnUnknownLayerOnlyWhereItIsNeeded) {
  Graph graph = two_layers();
  const ValueId odd = graph.append("odd", Opaque{"Python", "it is Python"}, {3});
  EXPECT_NO_THROW(device_->compile(graph, {{0}, {3}}));
  EXPECT_REFUSED(device_->compile(graph, {{0}, {odd}}), "'odd'", "it is Python");
}

TEST_P(DeviceTest, RejectsValuesThatItDidNotKeepAndPartsOfImages) {
  const Graph graph = two_layers();
  const auto program = device_->compile(graph, {graph.inputs, graph.outputs});
  EXPECT_THROW(read_value(*program, graph, 2, 1), std::logic_error);
  EXPECT_THROW(read_value(*program, graph, 3, 2), std::logic_error);
  EXPECT_THROW(program->write(0, random_values(7)), std::logic_error);
}

}  // namespace
}  // namespace prune::testing
