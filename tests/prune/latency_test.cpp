#include "prune/latency/profiler.h"
#include "prune/methods/method.h"
#include "runtime/cpu/caffe_style.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/graph/costs.h"
#include "tests/prune/staircase_runtime.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

class Latency : public Workbench {
 protected:
  /// Compresses for a runtime that exists only as its table.
  Graph compressed_for(StaircaseRuntime& runtime, const std::string& lines) {
    folder_.write("table.json", table_of(runtime, net_));
    EXPECT_THAT(run("round_to: 1\ntiming: true\n" + lines)["warnings"].dump(),
                HasSubstr("another machine"));
    return load("out/pruned");
  }

  std::string table_of(Runtime& runtime, const Graph& graph) const {
    return testing::table_of(runtime, graph, at("cache"));
  }
};

TEST_F(Latency, APlanFromATableTakesTheTimeAskedForAndWastesNoLanes) {
  StaircaseRuntime runtime(0.01);
  const Graph pruned = compressed_for(runtime, "target: {latency: 1.9, table: table.json}");
  const double unspent_ms = runtime.ms_of(net_) / 1.9 - runtime.ms_of(pruned);
  EXPECT_GE(unspent_ms, 0);
  EXPECT_LT(unspent_ms, 1e-3 * 9 * (64 * 3 + 16 * 2)) << "it could afford another block of b";
  EXPECT_EQ(pruned.nodes[pruned.find("b")].weight().dims()[0] % 4, 0);
}

TEST_F(Latency, ASplitThatSavesMacsAndNoTimeIsNotChosen) {
  StaircaseRuntime slow_to_start(6);
  EXPECT_EQ(compressed_for(slow_to_start, "target: {latency: 1.2, table: table.json}").nodes.size(),
            net_.nodes.size());
  StaircaseRuntime quick_to_start(0);
  EXPECT_GT(compressed_for(quick_to_start,
                           "target: {latency: 1.5, table: table.json}\nmethods: [spatial]")
                .nodes.size(),
            net_.nodes.size());
}

TEST_F(Latency, MaxDropTradesAgreementForSpeed) {
  StaircaseRuntime runtime(0.01);
  double ms = runtime.ms_of(net_);
  for (const int points : {20, 60}) {
    const Graph pruned =
        compressed_for(runtime, fmt::format("target: {{max_drop: {}, table: table.json}}", points));
    EXPECT_GE(
        number(nlohmann::json::parse(read_bytes(at("out/report.json")))["compressed"]["agreement"]),
        100 - points);
    EXPECT_LT(runtime.ms_of(pruned), ms);
    ms = runtime.ms_of(pruned);
  }
}

TEST_F(Latency, AnInt8DepthwiseLayerIsPricedByTheKernelThatItsWidthGets) {
  const Graph graph = chain({32, 8, 8}, {Convolution{32, Window::square(3, 1, 1), 32}});
  LatencyTable table;
  table.grids[kind_of(graph, graph.nodes[0], Piece::whole, true).key] = {{1}, {24, 32}, {72, 32}};
  const CostModel cost = table.costs(graph, true);
  EXPECT_EQ(cost(0, Piece::whole, 16, 16), 16);
  EXPECT_EQ(cost(0, Piece::whole, 12, 12), 36);
}

TEST_F(Latency, TheCacheSparesASecondMeasuring) {
  StaircaseRuntime runtime(1);
  const std::string first = table_of(runtime, net_);
  runtime.prepared = 0;
  EXPECT_EQ(table_of(runtime, net_), first);
  EXPECT_EQ(runtime.prepared, 0);
}

TEST_F(Latency, WhatATableCannotGiveIsRefused) {
  StaircaseRuntime runtime(1);
  const Graph other = chain({3, 5, 5}, {Convolution{4, {}}});
  folder_.write("other.json", table_of(runtime, other));
  folder_.write("table.json", table_of(runtime, net_));
  EXPECT_REFUSED(run("target: {latency: 2, table: other.json}"), "other.json",
                 "no times for layer");
  EXPECT_REFUSED(run("target: {latency: 50, table: table.json}"), "unreachable",
                 "best reachable is");
  EXPECT_REFUSED(run("target: {latency: 2, batch: 8, table: table.json}"), "for batch 1");
  EXPECT_REFUSED(run("target: {latency: 2, runtime: abacus}"), "abacus", "native");
  EXPECT_REFUSED(run("target: {latency: 2, macs: 2}"), "exactly one");
  EXPECT_FALSE(exists(at("out")));
}

TEST_F(Latency, ProfileWritesATableThatARunUsesAndChecks) {
  ASSERT_EQ(status_of("profile --model net.prototxt --runtime caffe --batch 2"), 0);
  const auto report = run("target: {latency: 1, table: latency.json}\ntiming: true");
  EXPECT_TRUE(report["target"]["speed_up"].is_number());
  EXPECT_EQ(report["target"]["kind"], "latency");
}

TEST(Platform, AGpusTableKeepsItsCudaVersionAndOneWithoutStillMatches) {
  const Platform here{
      {.kind = DeviceDescription::Kind::cuda, .name = "G", .cuda = "13.1", .memory_pool = true},
      "native",
      "",
      4,
      Execution{4}};
  Labels labels = labels_of(here);
  EXPECT_EQ(labels_of(platform_from(labels)), labels);
  EXPECT_EQ(labels["runtime"], "native");
  labels["cuda"] = "12.4";
  EXPECT_FALSE(is_same_platform(platform_from(labels), here));
  labels.erase("cuda");
  EXPECT_TRUE(is_same_platform(platform_from(labels), here));
  EXPECT_EQ(labels_of({here.device}).at("runtime"), "13.1");
  EXPECT_EQ(platform_from({{"device", "cuda"}, {"runtime", "13.0"}}).device.cuda, "13.0");
}

TEST(LatencyGrid, InterpolatesBetweenItsPoints) {
  const LatencyGrid grid{{8, 16}, {8, 24}, {1, 3, 2, 7}};
  EXPECT_DOUBLE_EQ(grid.at(16, 24), 7);
  EXPECT_DOUBLE_EQ(grid.at(12, 16), 3.25);
  EXPECT_DOUBLE_EQ(grid.at(32, 8), 4);
}

TEST(CaffeStyle, ComputesWhatItTimes) {
  const Graph graph = chain(
      {3, 9, 8}, {Convolution{6, Window::square(3, 2, 1)}, BatchNorm{}, Scale{true}, Activation{},
                  Pooling{Pooling::Kind::max, Window::square(2)}, Convolution{4, {}, 2},
                  Pooling{Pooling::Kind::average, Window::square(3, 2, 1)}, Dense{5}});
  const auto device = cpu::make_device();
  cpu::CaffeStyleNetwork network(*device, graph, 2);
  network.timed_run(2);
  EXPECT_LT(relative_error(network.value(graph.outputs[0]),
                           reference_forward(graph, network.value(0), 2)[graph.outputs[0]]),
            1e-5);
}

}  // namespace
}  // namespace prune::testing
