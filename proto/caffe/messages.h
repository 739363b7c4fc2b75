// Protobuf messages to and from files. Private to proto/.
#pragma once

#include "proto/caffe/caffe.pb.h"
#include "proto/files.h"
#include "proto/source.h"
#include "proto/text.h"
#include "runtime/graph/graph.h"

namespace prune::caffe {

using Layer = schema::LayerParameter;
using Net = schema::NetParameter;

inline std::string read_prototxt_text(const InputFile& file) { return read_text(file, 8); }

/// Parses the `text` of a prototxt, and returns the names of the fields that Caffe 1.0 lacks.
std::vector<std::string> parse_text_message(const Path& path, const std::string& text,
                                            google::protobuf::Message& message);

/// `what` names the kind of file, for the error.
void read_binary_message(const InputFile& input, const char* what,
                         google::protobuf::Message& message);

std::string to_text(const google::protobuf::Message& message);

inline Net net_of(const Graph& graph) {
  return from_source<Net>(graph.source ? *graph.source : "");
}

/// Throws InputError, with no file name, if the blob's values do not fill its shape.
Tensor to_tensor(const schema::BlobProto& blob);
void to_blob(const Tensor& tensor, schema::BlobProto& blob);

}  // namespace prune::caffe
