#include "proto/caffe/messages.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <limits>

#include "proto/text.h"
#include "proto/wire_limits.h"
#include "runtime/error.h"

namespace prune::caffe {
namespace {

constexpr int kMaxNesting = 32;

class Complaints final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int, absl::string_view text) override {
    on_error(line, std::string(text));
  }
  void RecordWarning(int, int, absl::string_view text) override { on_warning(std::string(text)); }
#else
  void AddError(int line, int, const std::string& text) override { on_error(line, text); }
  void AddWarning(int, int, const std::string& text) override { on_warning(text); }
#endif

  int error_line = 0;
  std::string error;
  std::vector<std::string> unknown_fields;

 private:
  void on_error(int line, const std::string& text) {
    if (!error.empty()) return;
    error_line = line + 1;
    error = text;
  }

  void on_warning(const std::string& text) {
    constexpr std::string_view kLead = "no field named \"";
    const size_t lead = text.find(kLead);
    if (lead == std::string::npos) return;
    const size_t begin = lead + kLead.size();
    const std::string name = text.substr(begin, text.find('"', begin) - begin);
    if (std::count(unknown_fields.begin(), unknown_fields.end(), name) == 0)
      unknown_fields.push_back(name);
  }
};

}  // namespace

std::vector<std::string> parse_text_message(const Path& path, const std::string& text,
                                            google::protobuf::Message& message) {
  Complaints complaints;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&complaints);
  parser.AllowUnknownField(true);
  parser.AllowPartialMessage(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.ParseFromString(text, &message))
    refuse("{}:{}: {}", path.string(), complaints.error_line, complaints.error);
  return complaints.unknown_fields;
}

void read_binary_message(const InputFile& input, const char* what,
                         google::protobuf::Message& message) {
  const Path& path = input.path;
  const MappedFile file(input, kMaxMessageMebibytes);
  const std::string_view bytes = file.bytes();
  refuse_placeholder(path, bytes);
  if (bytes.empty()) refuse("{}: the file is empty", path.string());
  if (bytes.starts_with("\x89HDF"))
    refuse("{}: this is HDF5; only the binary protobuf form of a {} is read", path.string(), what);
  require_few_parts(path, bytes,
                    {Net::kLayerFieldNumber, Net::kLayersFieldNumber,
                     schema::V1LayerParameter::kLayerFieldNumber});
  if (!message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    refuse("{}: the file is truncated, corrupt or not a {}", path.string(), what);
  }
}

std::string to_text(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  if (!printer.PrintToString(message, &text))
    throw std::logic_error("a message could not be printed");
  return text;
}

Tensor to_tensor(const schema::BlobProto& blob) {
  const bool legacy =
      blob.has_num() || blob.has_channels() || blob.has_height() || blob.has_width();
  const Dims dims = legacy ? Dims{blob.num(), blob.channels(), blob.height(), blob.width()}
                           : Dims(blob.shape().dim().begin(), blob.shape().dim().end());
  std::vector<float> values(blob.data().begin(), blob.data().end());
  if (values.empty()) values.assign(blob.double_data().begin(), blob.double_data().end());
  if (std::any_of(dims.begin(), dims.end(), [](int64_t dim) { return dim < 1; }) ||
      element_count(dims) != std::ssize(values)) {
    refuse("a blob of {} holds {} values", to_string(dims), values.size());
  }
  return {dims, std::move(values)};
}

void to_blob(const Tensor& tensor, schema::BlobProto& blob) {
  blob.mutable_shape()->mutable_dim()->Add(tensor.dims().begin(), tensor.dims().end());
  blob.mutable_data()->Add(tensor.data(), tensor.data() + tensor.size());
}

}  // namespace prune::caffe
