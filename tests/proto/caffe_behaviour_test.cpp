// Settings that change what stock Caffe computes, or how it stores a weight.

#include <gmock/gmock.h>

#include <cstring>

#include "proto/caffe/snapshots.h"
#include "tests/proto/models.h"
#include "tests/proto/wire.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kPair = R"(input: "x" input_shape { dim: 1 dim: 2 })";

std::string dense_text(const std::string& name, const std::string& bottom,
                       const std::string& more = "", bool transpose = false) {
  return fmt::format(R"(layer {{ name: "{0}" type: "InnerProduct" bottom: "{1}" top: "{0}" {2}
      inner_product_param {{ num_output: 2 bias_term: false transpose: {3} }} }})",
                     name, bottom, more, transpose);
}

/// A caffemodel's layer with one 2x2 blob.
std::string stored_layer(const std::string& name, const std::vector<float>& values) {
  const std::string shape = wire::bytes(7, wire::number(1, 2) + wire::number(1, 2));
  std::string data(4 * values.size(), '\0');
  std::memcpy(data.data(), values.data(), data.size());
  return wire::bytes(100, wire::bytes(1, name) + wire::bytes(7, shape + wire::bytes(5, data)));
}

TEST(CaffeBehaviour, ALayerThatTrainsDuringATestIsNamed) {
  const auto warnings_for = [](const std::string& settings) {
    Warnings warnings;
    const std::string text =
        kPair + (R"(layer { name: "n" bottom: "x" top: "y" )" + settings + "}");
    caffe::read_prototxt({"net", text}, caffe::Phase::test, warnings);
    return warnings;
  };
  for (const char* settings :
       {R"(type: "BatchNorm" phase: TRAIN)", R"(type: "Dropout" phase: TRAIN)",
        R"(type: "BatchNorm" batch_norm_param { use_global_stats: false })"})
    EXPECT_THAT(warnings_for(settings), ElementsAre(HasSubstr("'n'"))) << settings;
  EXPECT_THAT(
      warnings_for(R"(type: "BatchNorm" phase: TRAIN batch_norm_param { use_global_stats: true })"),
      ElementsAre());
}

TEST(CaffeBehaviour, ALayerOfTheTestPhaseDoesNotTrain) {
  EXPECT_TRUE(parse_layer("BatchNorm", "phase: TEST").nodes[0].as<BatchNorm>()->frozen);
  EXPECT_EQ(parse_layer("Dropout", "phase: TEST").nodes[0].as<Dropout>()->ratio, 0);
}

TEST(CaffeBehaviour, ASharedBlobIsTheLastThatTheFileGivesToAnyOfItsLayers) {
  const std::string shared = R"(param { name: "w" })";
  const std::string text = kPair + dense_text("a", "x", shared) + dense_text("b", "a", shared) +
                           dense_text("c", "b", shared, true);
  Graph graph = parse_model(text);
  caffe::read_weights(
      {"weights", stored_layer("b", {9, 9, 9, 9}) + stored_layer("a", {1, 2, 3, 4})}, graph);
  EXPECT_THAT(values_of(graph.nodes[1].weight()), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(values_of(graph.nodes[2].weight()), ElementsAre(1, 3, 2, 4));
  EXPECT_FALSE(graph.shares_parameters(graph.nodes[2]));
  EXPECT_REFUSED(parse_model(text, caffe::Phase::train), "'c'", "transpose");
}

class Snapshots : public ::testing::Test {
 protected:
  static Snapshot at(int iteration) {
    return {iteration, 7, {Tensor({2, 2}, {1, 2, 3, 4})}, {Tensor({2, 2}, {5, 6, 7, 8})}};
  }

  TemporaryFolder folder_;
  caffe::SolverSnapshots store_{
      folder_.path() / "s", parse_model(kPair + dense_text("a", "x", "", true)), {}, {}};
  Warnings warnings_;
};

TEST_F(Snapshots, HoldATransposedWeightAndItsHistoryAsCaffeDoes) {
  const Path state = store_.save(at(1));
  EXPECT_THAT(read_bytes(store_.weights_file(1)), HasSubstr(wire::raw<float>({1, 3, 2, 4})));
  EXPECT_THAT(read_bytes(state), HasSubstr(wire::raw<float>({5, 7, 6, 8})));
  EXPECT_THAT(values_of(store_.read(state).parameters[0]), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(values_of(store_.read(state).history[0]), ElementsAre(5, 6, 7, 8));
}

TEST_F(Snapshots, ADamagedOneIsPassedOverOrRefused) {
  const auto damage = [](const Path& file) {
    std::string bytes = read_bytes(file);
    bytes[bytes.find(wire::raw<float>({4}))] = 1;
    write_file(file, bytes);
  };
  store_.save(at(1));
  store_.save(at(2));
  damage(store_.weights_file(2));
  EXPECT_THAT(store_.latest(7, warnings_),
              ::testing::Optional(::testing::Pair(::testing::_, HasSubstr("s_iter_1"))));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("s_iter_2.caffemodel")));
  caffe::RollingSnapshot rolling(folder_.path() / "rolling");
  damage(rolling.save(at(1)));
  EXPECT_REFUSED(rolling.latest(7, warnings_), "rolling", "damaged");
}

}  // namespace
}  // namespace prune::testing
