#pragma once

// ONNX's protobuf messages. Private to proto/.

#include <onnx/onnx_pb.h>

#include <set>
#include <string>
#include <vector>

#include "proto/files.h"
#include "proto/source.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

namespace schema = ::onnx;
using NodeProto = schema::NodeProto;
using TensorProto = schema::TensorProto;

/// The reader notes the rank of a node's output in this attribute of its source, which goes into
/// the names of checkpoints.
constexpr const char* kRankAttribute = "prune_rank";
/// It marks in this one a Reshape whose shape must be written back as it is.
constexpr const char* kOwnShapeAttribute = "prune_own_shape";
/// In this one, an Identity that stands for a step which the file does not have.
constexpr const char* kUnwrittenAttribute = "prune_unwritten";
/// This one says of each entry in the shape of a Reshape or Expand how to write it once widths have
/// changed: as one of these two, or else as the number that it is.
constexpr const char* kShapeRecipeAttribute = "prune_shape";
constexpr int64_t kAsComputed = -2;
constexpr int64_t kAsNewExtent = -3;

constexpr uint64_t kMaxWeightBytes = uint64_t{8} << 30;

/// With external data taken in. Its files are added to `data_files`, unless that is null.
schema::ModelProto read_model_file(const InputFile& input, std::set<Path>* data_files);

NodeProto make_node(const std::string& type, const std::vector<std::string>& inputs,
                    const std::string& output);

bool is_standard_domain(const std::string& domain);
int opset_of(const schema::ModelProto& model);

/// Its own, or else its first output's.
std::string name_of(const NodeProto& node);

/// Its inputs, and every name that its subgraphs read.
std::vector<std::string> names_read_by(const NodeProto& node);

/// Wherever the node or one of its subgraphs reads the name.
void rename_input(NodeProto& node, const std::string& from, const std::string& to);

const schema::AttributeProto* find_attribute(const NodeProto& node, const std::string& name);
int64_t integer_of(const NodeProto& node, const std::string& name, int64_t otherwise);
float real_of(const NodeProto& node, const std::string& name, float otherwise);
std::string text_of(const NodeProto& node, const std::string& name, const std::string& otherwise);
Dims integers_of(const NodeProto& node, const std::string& name, const Dims& otherwise = {});

bool pads_automatically(const NodeProto& node);

void remove_attribute(NodeProto& node, const std::string& name);
void set_integer(NodeProto& node, const std::string& name, int64_t value);
void set_real(NodeProto& node, const std::string& name, float value);
void set_text(NodeProto& node, const std::string& name, const std::string& value);
void set_integers(NodeProto& node, const std::string& name, const Dims& values);

}  // namespace prune::onnx
