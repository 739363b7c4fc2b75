#include "prune/check/check.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "prune/inputs/images.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Each test spoils a model in a way that only its file shows.
class Checks : public ::testing::Test {
 protected:
  static Model exported(const Graph& graph) {
    return Model::from_onnx(Model({{}, Format::caffe, graph}).to_onnx());
  }

  /// Empty if it passes.
  std::string fault_in(const Graph& graph) {
    try {
      const auto images = as_inputs(Images::from_memory(random_values(4 * kShape.size()), kShape),
                                    original_, context_);
      checked_ = Checker(original_, "native", {}, context_)
                     .check(with_graph(original_, graph), nullptr, *images, first_indices(4));
      return "";
    } catch (const FailedCheck& failure) {
      return failure.what();
    }
  }

  static constexpr Shape kShape{3, 8, 8};
  Context context_;
  Model original_ = exported(
      chain(kShape, {Convolution{4, Window::square(3, 1, 1)}, Activation{}, Convolution{2, {}}}));
  Checked checked_;
};

TEST_F(Checks, AnUnchangedModelPasses) {
  EXPECT_EQ(fault_in(original_->graph), "");
  EXPECT_TRUE(checked_.check.passed);
  EXPECT_THAT(checked_.check.shapes, ElementsAre(Dims{1, 3, 8, 8}));
  EXPECT_EQ(checked_.quality.output_error, 0);
}

TEST_F(Checks, AFileThatIsNotItsGraphFails) {
  Graph graph = original_->graph;
  // The writer then copies the ReLU that the node once was.
  graph.nodes[1].source_op = graph.nodes[1].op = Activation{Activation::Kind::sigmoid};
  EXPECT_THAT(fault_in(graph), HasSubstr("not what was predicted"));
}

TEST_F(Checks, AnOutputOfAnotherShapeFails) {
  const Graph narrower =
      exported(chain(kShape, {Convolution{4, {}}, Activation{}, Convolution{1, {}}}))->graph;
  EXPECT_THAT(fault_in(narrower), HasSubstr("gives 1x8x8, and the original 2x8x8"));
}

TEST_F(Checks, AnotherNameForAnOutputFails) {
  EXPECT_THAT(fault_in(exported(chain(kShape, {Convolution{2, {}}}))->graph),
              HasSubstr("outputs are not the original's"));
}

}  // namespace

}  // namespace prune::testing
