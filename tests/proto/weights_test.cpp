#include <gmock/gmock.h>

#include <cmath>

#include "tests/proto/models.h"
#include "tests/proto/wire.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;

class Weights : public ::testing::Test {
 protected:
  void load(const std::string& bytes) {
    caffe::read_weights(folder_.write("net.caffemodel", bytes), graph_);
  }

  TemporaryFolder folder_;
  Graph graph_ = parse_layer("Convolution", "convolution_param { num_output: 2 kernel_size: 1 }");
  std::string weight_ = wire::blob({2, 3, 1, 1}, {1, 2, 3, 4, 5, 6});
  std::string bias_ = wire::blob({2}, {7, 8});
};

TEST_F(Weights, AreMatchedByName) {
  load(wire::layer("other", {bias_}) + wire::layer("layer", {weight_, bias_}));
  EXPECT_THAT(values_of(graph_.nodes[0].weight()), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(values_of(graph_.nodes[0].parameters[1].tensor), ElementsAre(7, 8));
}

TEST_F(Weights, ComeFromV1FilesWithPaddedShapes) {
  load(wire::bytes(2, wire::bytes(4, "layer") + wire::number(5, 4) +
                          wire::bytes(6, wire::legacy_blob(2, 3, 1, 1, {1, 2, 3, 4, 5, 6})) +
                          wire::bytes(6, wire::legacy_blob(1, 1, 1, 2, {7, 8}))));
  EXPECT_EQ(graph_.nodes[0].parameters[1].tensor.dims(), Dims{2});
  EXPECT_EQ(graph_.nodes[0].bias()[1], 8);
}

TEST_F(Weights, MayBeDoubles) {
  load(wire::layer("layer", {weight_, wire::bytes(7, wire::number(1, 2)) +
                                          wire::bytes(8, wire::raw<double>({0.5, 0.25}))}));
  EXPECT_THAT(values_of(graph_.nodes[0].parameters[1].tensor), ElementsAre(0.5, 0.25));
}

TEST_F(Weights, ThatDoNotFitAreRefusedWithFileAndLayer) {
  const std::string place = "net.caffemodel: layer 'layer'";
  EXPECT_REFUSED(load(wire::layer("other", {weight_, bias_})), place, "no weights");
  EXPECT_REFUSED(load(wire::layer("layer", {weight_})), place, "2 blobs");
  EXPECT_REFUSED(load(wire::layer("layer", {wire::blob({3, 2, 1, 1}, {1, 2, 3, 4, 5, 6}), bias_})),
                 place, "2x3x1x1", "3x2x1x1");
  EXPECT_REFUSED(load(wire::layer("layer", {weight_, wire::blob({2}, {7})})), place, "holds 1");
  EXPECT_REFUSED(load(wire::layer("layer", {weight_, wire::blob({2}, {7, NAN})})), place, "NaN");
  EXPECT_REFUSED(load(wire::layer("layer", {weight_, wire::blob({2}, {INFINITY, 8})})), place,
                 "infinity");
}

TEST_F(Weights, CutShortAnywhereAreRefused) {
  const std::string whole = wire::layer("layer", {weight_, bias_});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_REFUSED(load(whole.substr(0, size)), "net.caffemodel") << size;
}

TEST_F(Weights, OfAnotherKindOfFileAreNamedAsSuch) {
  EXPECT_REFUSED(load("version https://git-lfs.example/spec/v1\n"), "Git LFS");
  EXPECT_REFUSED(load("<!DOCTYPE html><html>"), "web page");
  EXPECT_REFUSED(load("\x89HDF\r\n"), "HDF5");
  EXPECT_REFUSED(caffe::read_weights(folder_.path() / "absent", graph_), "absent",
                 "cannot be read");
}

TEST_F(Weights, OfBatchNormNeedTheThirdBlobAndAVarianceThatIsNotNegative) {
  graph_ = parse_layer("BatchNorm");
  const std::string ones = wire::blob({3}, {1, 1, 1});
  const std::string total = wire::blob({1}, {999});
  EXPECT_REFUSED(load(wire::layer("layer", {ones, ones})), "'layer'", "3 blobs");
  EXPECT_REFUSED(load(wire::layer("layer", {ones, wire::blob({3}, {1, -1, 1}), total})), "'layer'",
                 "variance");
  load(wire::layer("layer", {ones, ones, total}));
  EXPECT_THAT(values_of(graph_.nodes[0].parameters[2].tensor), ElementsAre(999));
}

}  // namespace
}  // namespace prune::testing
