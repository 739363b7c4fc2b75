#include "proto/caffe/records.h"

#include "proto/caffe/messages.h"
#include "runtime/error.h"

namespace prune::caffe {

Datum parse_datum(std::string_view record) {
  schema::Datum datum;
  if (!datum.ParseFromArray(record.data(), static_cast<int>(record.size())))
    refuse("it is not a Caffe Datum");
  return {datum.has_label() ? std::optional(datum.label()) : std::nullopt,
          datum.encoded(),
          {datum.channels(), datum.height(), datum.width()},
          std::move(*datum.mutable_data()),
          {datum.float_data().begin(), datum.float_data().end()}};
}

Tensor read_blob(const Path& path) {
  schema::BlobProto blob;
  read_binary_message(path, "mean file", blob);
  return naming(path.string(), [&] { return to_tensor(blob); });
}

}  // namespace prune::caffe
