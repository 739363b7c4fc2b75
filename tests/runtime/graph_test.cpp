#include <gmock/gmock.h>

#include <cmath>

#include "runtime/graph/arena.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;

Graph residual_block() {
  Graph graph = graph_with_input({4, 6, 6});
  const ValueId stem = graph.append("stem", Convolution{8, Window::square(3, 1, 1)}, {0});
  const ValueId branch =
      graph.append("branch", Convolution{8, Window::square(3, 1, 1), 2, false}, {stem});
  const ValueId sum = graph.append("sum", Eltwise{}, {stem, branch});
  graph.append("prob", Softmax{}, {graph.append("fc", Dense{10}, {sum})});
  return finished(graph);
}

Shape shape_after(const Shape& input, const Operator& op) {
  Graph graph = graph_with_input(input);
  return graph.shape(graph.append("layer", op, {0}));
}

TEST(Graph, KnowsWhoWritesAndReadsEachValue) {
  const Graph graph = residual_block();
  EXPECT_EQ(graph.producer(0), -1);
  EXPECT_EQ(graph.producer(2), graph.find("branch"));
  EXPECT_EQ(graph.find("absent"), -1);
  EXPECT_THAT(graph.consumers(1), ElementsAre(1, 2));
  EXPECT_EQ(graph.sole_consumer(1), -1);
  EXPECT_EQ(graph.sole_consumer(2), 2);
  EXPECT_EQ(graph.scores(), graph.nodes[graph.find("fc")].output());
}

TEST(Graph, SchedulesOnlyWhatIsMissing) {
  const Graph graph = residual_block();
  EXPECT_THAT(graph.schedule({0}, {2}), ElementsAre(0, 1));
  EXPECT_THAT(graph.schedule({1}, {3}), ElementsAre(1, 2));
  EXPECT_THAT(graph.schedule({3}, {3}), ElementsAre());
  EXPECT_REFUSED(graph.schedule({2}, {3}), "'data'");
}

TEST(Graph, ExtractsAPartWithItsOwnEnds) {
  const Graph part = residual_block().extract({1, 2});
  EXPECT_THAT(part.inputs, ElementsAre(1));
  EXPECT_THAT(part.outputs, ElementsAre(3));
}

TEST(Shapes, ConvolutionsRoundDownAndPoolingUp) {
  EXPECT_EQ(shape_after({3, 227, 227}, Convolution{96, Window::square(11, 4)}),
            (Shape{96, 55, 55}));
  EXPECT_EQ(shape_after({3, 10, 10}, Convolution{2, {{3, 2}, {3, 1, 0, 4}}}), (Shape{2, 4, 2}));
  EXPECT_EQ(shape_after({3, 32, 7}, Pooling{{}, Window::square(3, 2)}), (Shape{3, 16, 3}));
  EXPECT_EQ(shape_after({3, 32, 7}, Pooling{{}, Window::square(3, 2), false, false}),
            (Shape{3, 15, 3}));
  EXPECT_EQ(shape_after({3, 1, 1}, Pooling{{}, Window::square(2, 2)}), (Shape{3, 1, 1}));
  EXPECT_EQ(shape_after({3, 5, 9}, Pooling{{}, {}, true}), (Shape{3, 1, 1}));
}

TEST(Shapes, PoolingDropsAWindowThatStartsInThePadding) {
  EXPECT_EQ(shape_after({1, 3, 3}, Pooling{{}, Window::square(2, 2, 1)}), (Shape{1, 2, 2}));
}

TEST(Shapes, RefuseWhatDoesNotFitAndNameTheLayer) {
  const Shape input{6, 4, 4};
  EXPECT_REFUSED(shape_after(input, Convolution{8, Window::square(5)}), "'layer'", "does not fit");
  EXPECT_REFUSED(shape_after(input, Convolution{8, Window::square(3, 0)}), "stride 0");
  EXPECT_REFUSED(shape_after(input, Convolution{8, {}, 4}), "4 groups");
  EXPECT_REFUSED(shape_after(input, Convolution{0, {}}), "at least one");
  EXPECT_REFUSED(shape_after(input, Dense{1 << 30}), "over the limit");
  EXPECT_REFUSED(shape_after(input, Pooling{{}, Window::square(2, 1, 2)}), "pad 2");
  EXPECT_REFUSED(shape_after(input, Lrn{4}), "odd");
  EXPECT_REFUSED(shape_after(input, Dropout{1}), "ratio");
  EXPECT_REFUSED(shape_after(input, Eltwise{}), "two inputs");

  Graph graph = chain(input, {Convolution{2, Window::square(3)}});
  EXPECT_REFUSED(Graph(graph).append("sum", Eltwise{}, {0, 1}), "'sum'", "6x4x4 and 2x2x2");
  EXPECT_REFUSED(Graph(graph).append("join", Concat{}, {0, 1}), "'join'", "differ in size");
  graph.values[0].shape.c = 5;
  EXPECT_REFUSED(infer_shapes(graph), "'n0'", "should be 2x5x3x3 but is 2x6x3x3");
}

TEST(Shapes, AreUnknownAfterAnOpaqueLayer) {
  const Graph graph = chain({3, 4, 4}, {Opaque{"Python", "no"}, Convolution{2, {}}});
  EXPECT_FALSE(is_runnable(graph, graph.nodes[1]));
  EXPECT_REFUSED(require_runnable(graph, graph.nodes[1]), "'n1'", "unknown");
  EXPECT_EQ(costs_of(graph).macs(), 0);
}

TEST(Costs, CountEachUseOfAWeightAndNoBiases) {
  const Costs costs = costs_of(residual_block());
  EXPECT_EQ(costs.conv_macs, 36 * (8 * 4 * 9 + 8 * 4 * 9));
  EXPECT_EQ(costs.dense_macs, 10 * 8 * 36);
  EXPECT_EQ(costs.conv_parameters, 288 + 8 + 288);
  EXPECT_EQ(costs.parameters, 584 + 2880 + 10);
}

TEST(Parameters, BatchNormDividesItsSumsByTheThirdBlob) {
  Node node = chain({1, 1, 1}, {BatchNorm{1}}).nodes[0];
  node.parameters = {{Tensor({1}, 12.0F)}, {Tensor({1}, 6.0F)}, {Tensor({1}, 2.0F)}};
  EXPECT_THAT(channel_affine(node).factor, ElementsAre(0.5F));
  EXPECT_THAT(channel_affine(node).offset, ElementsAre(-3.0F));
  node.parameters[2].tensor = Tensor({1}, 0.0F);
  EXPECT_THAT(channel_affine(node).factor, ElementsAre(1.0F));
}

TEST(Parameters, RandomOnesFollowTheSeedAndKeepTheVariance) {
  std::vector<Operator> layers;
  for (int i = 0; i < 8; ++i) layers.insert(layers.end(), {Dense{256}, Activation{}});
  const Graph graph = chain({256, 1, 1}, layers);
  const auto values = reference_forward(graph, random_values(256), 1);
  double energy = 0;
  for (const float value : values.back()) energy += value * value / 256;
  EXPECT_LT(std::abs(std::log2(energy)), 2);
  EXPECT_EQ(relative_error(finished(graph, 1).nodes[0].weight().values(),
                           graph.nodes[0].weight().values()),
            0);
  EXPECT_GT(relative_error(finished(graph, 2).nodes[0].weight().values(),
                           graph.nodes[0].weight().values()),
            1);
}

TEST(Tensor, CopiesShareStorageUntilOneIsWritten) {
  const Tensor original({2}, {1, 2});
  Tensor copy = original;
  EXPECT_EQ(copy.data(), original.data());
  copy.mutable_values()[0] = 5;
  EXPECT_EQ(original.data()[0], 1);
}

TEST(Tensor, GathersAlongAnyAxis) {
  const Tensor gathered =
      Tensor({2, 3, 1}, {1, 2, 3, 4, 5, 6}).gather(1, std::vector<int>{2, -1}, 9);
  EXPECT_EQ(gathered.dims(), (Dims{2, 2, 1}));
  EXPECT_THAT(std::vector<float>(gathered.data(), gathered.data() + 4), ElementsAre(3, 9, 6, 9));
}

TEST(Tensor, RelativeErrorNeverHidesNanOrAnotherLength) {
  const std::vector<float> expected{1, -4};
  EXPECT_EQ(relative_error(std::vector<float>{2, -4}, expected), 0.25);
  EXPECT_EQ(relative_error(std::vector<float>{NAN, -4}, expected), INFINITY);
  EXPECT_EQ(relative_error(std::vector<float>{1}, expected), INFINITY);
}

TEST(Arena, SharesMemoryBetweenBuffersThatNeverMeet) {
  ArenaPlan plan;
  for (int step = 0; step < 6; ++step) plan.use(plan.add(1024, step), step + 1);
  EXPECT_EQ(plan.place(), 2048);
}

TEST(Arena, NeverOverlapsBuffersThatAreAliveTogether) {
  EXPECT_TRUE(rc::check([](const std::vector<std::tuple<uint16_t, uint8_t, uint8_t>>& draws) {
    struct Life {
      int64_t bytes;
      int first;
      int last;
    };
    ArenaPlan plan;
    std::vector<Life> lives;
    for (const auto& [size, start, length] : draws) {
      const Life life{size + 1, start % 16,
                      length % 7 == 6 ? ArenaPlan::kAlways : start % 16 + length % 7};
      plan.use(plan.add(life.bytes, life.first), life.last);
      lives.push_back({life.bytes, life.last == ArenaPlan::kAlways ? 0 : life.first, life.last});
    }
    const int64_t total = plan.place();
    for (int i = 0; i < std::ssize(lives); ++i) {
      RC_ASSERT(plan.offset(i) + lives[i].bytes <= total);
      for (int j = 0; j < i; ++j) {
        const bool meet = lives[i].first <= lives[j].last && lives[j].first <= lives[i].last;
        const bool overlap = plan.offset(i) < plan.offset(j) + lives[j].bytes &&
                             plan.offset(j) < plan.offset(i) + lives[i].bytes;
        RC_ASSERT(!(meet && overlap));
      }
    }
  }));
}

TEST(Shapes, PoolingRefusesAWindowThatLiesWhollyInTheEndPad) {
  Window window = Window::square(2);
  window.x.extra_pad = 3;
  EXPECT_REFUSED(chain({1, 4, 4}, {Pooling{Pooling::Kind::max, window}}), "pad 3");
}

}  // namespace
}  // namespace prune::testing
