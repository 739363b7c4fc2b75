#include "proto/caffe/records.h"

#include "proto/caffe/messages.h"
#include "runtime/error.h"
#include "runtime/images.h"

namespace prune::caffe {
namespace {

schema::Datum parse_datum(std::string_view record) {
  schema::Datum datum;
  if (!datum.ParseFromArray(record.data(), static_cast<int>(record.size())))
    refuse("it is not a Caffe Datum");
  return datum;
}

}  // namespace

Image datum_image(std::string_view record) {
  const schema::Datum datum = parse_datum(record);
  if (datum.encoded()) return decode_image(datum.data());
  check_image_size(datum.channels(), datum.height(), datum.width());
  Image image{{datum.channels(), datum.height(), datum.width()}, {}, Image::Order::bgr};
  const auto* bytes = reinterpret_cast<const unsigned char*>(datum.data().data());
  image.pixels.assign(bytes, bytes + datum.data().size());
  if (image.pixels.empty())
    image.pixels.assign(datum.float_data().begin(), datum.float_data().end());
  if (std::ssize(image.pixels) != image.shape.size())
    refuse("a Datum of {} holds {} values", to_string(image.shape), image.pixels.size());
  return image;
}

int datum_label(std::string_view record) {
  const schema::Datum datum = parse_datum(record);
  return datum.has_label() ? datum.label() : kNoLabel;
}

Tensor read_blob(const Path& path) {
  schema::BlobProto blob;
  read_binary_message(path, "mean file", blob);
  return naming(path.string(), [&] { return to_tensor(blob); });
}

}  // namespace prune::caffe
