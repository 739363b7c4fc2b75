#include "prune/surgery/fold.h"
#include "prune/surgery/narrow.h"
#include "prune/surgery/split.h"
#include "prune/surgery/weights.h"
#include "reconstruct/factorisation.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"
#include "tests/support/graphs.h"
#include "tests/support/property.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

std::vector<float> answer(const Graph& graph) {
  return reference_forward(graph, random_values(graph.shape(0).size()), 1)[graph.outputs.back()];
}

/// The original, with every reader blind to the dropped channels.
Graph masked(Graph graph, const ChannelGroups& groups, const KeptChannels& kept) {
  for (Node& node : graph.nodes) {
    if (!is_refittable(graph, node)) continue;
    const std::vector<int> channels = groups.kept_of(node.input(), kept);
    const int64_t taps = linear_window(graph, node).taps();
    FloatMatrix weight = affine_of(node).weight;
    for (int i = 0; i < weight.rows(); ++i) {
      if (!contains(channels, i / taps)) std::fill(weight.row(i), weight.row(i + 1), 0.0F);
    }
    set_weight(node, weight);
  }
  return graph;
}

/// Between the network that lacks some channels, chosen at random, and the one that ignores them.
double error_of_narrowing(const Graph& graph, uint64_t seed) {
  const ChannelGroups groups = find_channel_groups(graph);
  KeptChannels kept = groups.everything();
  Random random(seed);
  for (size_t group = 0; group < kept.size(); ++group) {
    const ChannelGroup& members = groups.groups[group];
    if (!members.held.empty()) continue;
    kept[group] = in_turns(random.choose(members.width, members.width), members);
    kept[group].resize(members.blocks * (1 + random.below(members.width / members.blocks)));
    std::sort(kept[group].begin(), kept[group].end());
  }
  return relative_error(answer(narrowed(graph, groups, kept)), answer(masked(graph, groups, kept)));
}

RC_GTEST_PROP(Narrowing, EqualsMaskingTheChannels, (uint64_t seed)) {
  RC_ASSERT(error_of_narrowing(random_graph(seed), seed) < 1e-5);
}

TEST(Narrowing, FollowsChannelsThroughTheOperatorsOfTensors) {
  for (const auto& [name, graph] : tensor_operator_graphs()) {
    for (uint64_t seed = 0; seed < 3; ++seed)
      EXPECT_LT(error_of_narrowing(graph, seed), 1e-5) << name;
  }
}

RC_GTEST_PROP(Folding, ChangesNoOutput, (uint64_t seed)) {
  const Graph graph = random_graph(seed);
  RC_ASSERT(relative_error(answer(folded(graph)), answer(graph)) < 1e-4);
}

TEST(Folding, RemovesOnlyWhatFollowsALinearLayer) {
  const Graph graph =
      chain({3, 5, 5}, {BatchNorm{}, Convolution{4, Window::square(3), 1, false}, BatchNorm{},
                        Scale{true}, Activation{}, Scale{}, Dense{3}, BatchNorm{}});
  const Graph result = folded(graph);
  std::vector<std::string> names;
  names.reserve(result.nodes.size());
  for (const Node& node : result.nodes) names.push_back(node.name);
  EXPECT_EQ(names, (std::vector<std::string>{"n0", "n1", "n4", "n5", "n6"}));
  EXPECT_LT(relative_error(answer(result), answer(graph)), 1e-5);
}

TEST(Groups, ASumJoinsItsProducersAndAFlattenRepeatsChannels) {
  Graph graph = graph_with_input({3, 4, 4});
  const ValueId a = graph.append("a", Convolution{5, {}}, {0});
  const ValueId inside = graph.append("inside", Convolution{7, {}}, {a});
  const ValueId b = graph.append("b", Convolution{5, {}}, {inside});
  const ValueId sum = graph.append("sum", Eltwise{}, {a, b});
  const ValueId flat =
      graph.append("flat", Flatten{}, {graph.append("twice", Concat{}, {sum, sum})});
  const ValueId last = graph.append("fc", Dense{2}, {flat});
  const ChannelGroups groups = find_channel_groups(finished(graph));
  const ChannelGroup& joined = groups.groups[groups.sole_group(a)];
  EXPECT_EQ(joined.producers, (std::vector{0, 2}));
  EXPECT_EQ(joined.readers, (std::vector{1, 6}));
  EXPECT_EQ(joined.held, "");
  EXPECT_EQ(groups.places(flat, groups.sole_group(a))[1].size(), 32);
  EXPECT_EQ(groups.groups[groups.sole_group(last)].held, "they are the network's output");
}

TEST(Groups, SayWhyTheyAreHeld) {
  const Graph graph = chain(
      {3, 4, 4}, {Convolution{4, {}}, Lrn{}, Convolution{4, {}}, Pad{{1}}, Convolution{2, {}}});
  const ChannelGroups groups = find_channel_groups(graph);
  EXPECT_EQ(groups.groups[groups.sole_group(graph.nodes[0].output())].held,
            "'n1' normalises across channels");
  EXPECT_EQ(groups.groups[groups.sole_group(graph.nodes[2].output())].held,
            "'n3' picks channels by position");
}

RC_GTEST_PROP(Splitting, PiecesEqualTheirMergedLayer, (uint64_t seed)) {
  Random random(seed);
  const auto axis = [&] {
    return WindowAxis{2 + random.below(2), 1 + random.below(2), random.below(3),
                      1 + random.below(2)};
  };
  const Window window{axis(), axis()};
  const auto matrix = [&](int rows, int columns) {
    return FloatMatrix(rows, columns, random_values(rows * columns, random.next()));
  };
  const LayerWeights weights{
      matrix(2 * window.y.size, 3), matrix(3 * window.x.size, 2), matrix(2, 4), {1, 2, 3, 4}};
  Graph whole = chain({2, 7, 8}, {Convolution{4, window, 1, false}});
  Graph pieces = whole;
  split_layer(pieces, 0, {3, 2});
  store_weights(pieces, 0, weights);
  set_weight(whole.nodes[0],
             merged(SpatialSplit{weights.vertical,
                                 merged(ChannelSplit{weights.main, weights.pointwise})}));
  set_bias(whole.nodes[0], weights.bias);
  RC_ASSERT(relative_error(answer(pieces), answer(whole)) < 1e-5);
}

TEST(Splitting, NeverReusesAName) {
  Graph graph = graph_with_input({2, 5, 5});
  graph.append("c", Convolution{4, Window::square(3)}, {graph.append("c_V", Activation{}, {0})});
  split_layer(graph, 1, {2, 0});
  EXPECT_EQ(graph.nodes[1].name, "c_V_");
  EXPECT_EQ(graph.nodes[2].name, "c");
}

}  // namespace
}  // namespace prune::testing
