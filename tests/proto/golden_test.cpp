// Our reader, the CPU device and the oracle against what stock Caffe computed.

#include <map>
#include <set>

#include "proto/caffe/writer.h"
#include "proto/data/arrays.h"
#include "runtime/cpu/cpu_device.h"
#include "tests/proto/models.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

class Golden : public ::testing::Test {
 protected:
  static Path file(const std::string& ending) {
    return PRUNE_SOURCE_DIR "/tests/data/every_operator" + ending;
  }

  void SetUp() override { load(read_bytes(file(".prototxt")), file(".caffemodel")); }

  void load(const std::string& prototxt, const Path& weights) {
    graph_ = parse_model(prototxt);
    caffe::read_weights(weights, graph_);
    for (const Node& node : graph_.nodes) blobs_[graph_.values[node.output()].name] = node.output();
  }

  void expect_caffes(const std::vector<std::vector<float>>& values) const {
    const Tensor golden = read_npy(file("_blobs.npy"));
    std::span<const float> rest = golden.values();
    for (const auto& [name, value] : blobs_) {
      ASSERT_LE(values[value].size(), rest.size()) << name;
      EXPECT_LT(relative_error(values[value], rest.first(values[value].size())), 1e-5) << name;
      rest = rest.subspan(values[value].size());
    }
    EXPECT_TRUE(rest.empty());
  }

  static constexpr int kBatch = 2;
  Tensor input_ = read_npy(file("_input.npy"));
  Graph graph_;
  std::map<std::string, ValueId> blobs_;  ///< The last value written to each.
};

TEST_F(Golden, UsesEveryOperator) {
  std::set<size_t> used;
  for (const Node& node : graph_.nodes) used.insert(node.op.index());
  for (const Operator& op : std::vector<Operator>{
           Pad{}, Resize{}, Pick{}, Rearrange{}, Function{}, Arithmetic{}, Reduce{}, Norm{},
           MatrixProduct{}, Literal{}, Quantise{}, Borrowed{}, Opaque{}, Attention{}})
    EXPECT_TRUE(used.insert(op.index()).second) << "Caffe has no " << type_name(op);
  EXPECT_EQ(used.size(), std::variant_size_v<Operator>);
}

TEST_F(Golden, TheOracleAgreesWithCaffe) {
  expect_caffes(reference_forward(graph_, input_.values(), kBatch));
}

TEST_F(Golden, TheCpuAgreesWithCaffe) {
  const auto device = cpu::make_device();
  for (const Algorithm& algorithm : device->algorithms(graph_, graph_.nodes[0], {})) {
    SCOPED_TRACE(algorithm.name);
    ProgramSpec spec{graph_.inputs, {}, {kBatch, algorithm.name}};
    for (const auto& [name, value] : blobs_) spec.outputs.push_back(value);
    const auto program = device->compile(graph_, spec);
    program->write(graph_.inputs[0], input_.values());
    program->run();
    std::vector<std::vector<float>> values(graph_.values.size());
    for (const ValueId value : spec.outputs) {
      values[value].resize(kBatch * graph_.shape(value).size());
      program->read(value, values[value]);
    }
    expect_caffes(values);
  }
}

TEST_F(Golden, SurvivesWritingAndReadingBack) {
  const TemporaryFolder folder;
  const std::string text = caffe::deploy_prototxt(graph_);
  caffe::write_weights(graph_, folder.path() / "net.caffemodel");
  load(text, folder.path() / "net.caffemodel");
  expect_caffes(reference_forward(graph_, input_.values(), kBatch));
  EXPECT_EQ(caffe::deploy_prototxt(graph_), text);
}

}  // namespace
}  // namespace prune::testing
