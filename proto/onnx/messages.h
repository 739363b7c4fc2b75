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

/// The reader notes the rank of a node's output in this attribute of its source.
constexpr const char* kRankAttribute = "prune_rank";
/// It marks in this one a Reshape whose shape must be written back as it is.
constexpr const char* kOwnShapeAttribute = "prune_own_shape";

/// With external data taken in. Its files are added to `data_files`, unless that is null.
schema::ModelProto read_model_file(const InputFile& input, std::set<Path>* data_files);

bool is_standard_domain(const std::string& domain);
int opset_of(const schema::ModelProto& model);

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
