#include "proto/data/arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <sstream>

#include "proto/data/bytes.h"
#include "runtime/error.h"

namespace prune {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::string_view kGzipMagic = "\x1f\x8b";

constexpr size_t kMaxUnpackedBytes = size_t{1} << 30;

std::string gunzipped(const Path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) refuse("{}: cannot be read: {}", path.string(), std::strerror(errno));
  // Measured first, so that a file over the limit takes no memory.
  size_t size = 0;
  std::string bytes(1 << 16, '\0');
  for (int count = 0; (count = gzread(file.get(), bytes.data(), bytes.size())) > 0;) {
    size += count;
    if (size > kMaxUnpackedBytes)
      refuse("{}: over the limit of {} GiB unpacked", path.string(), kMaxUnpackedBytes >> 30);
  }
  int code = Z_OK;
  gzerror(file.get(), &code);
  bytes.resize(code == Z_OK ? size : 0);
  if (code != Z_OK || gzrewind(file.get()) != 0 ||
      gzfread(bytes.data(), 1, size, file.get()) != size)
    refuse("{}: the compressed data is truncated or corrupt", path.string());
  return bytes;
}

bool is_idx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 && bytes[2] != 0;
}

template <class T>
double load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

/// IEEE's half precision: a sign, 5 bits of exponent and 10 of fraction.
double load_half(const char* bytes) {
  const auto bits = static_cast<int>(load<uint16_t>(bytes));
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double size = exponent == 0   ? std::ldexp(fraction, -24)
                      : exponent < 31 ? std::ldexp(1024 + fraction, exponent - 25)
                      : fraction == 0 ? INFINITY
                                      : NAN;
  return bits >> 15 != 0 ? -size : size;
}

/// The elements of an array file, left in the file's own bytes.
class Array {
 public:
  explicit Array(const Path& path) : file_(path), bytes_(file_.bytes()) {
    if (bytes_.starts_with(kGzipMagic)) bytes_ = unpacked_ = gunzipped(path);
    naming(path.string(), [&] {
      bytes_.starts_with(kNpyMagic) ? parse_npy() : parse_idx();
      if (element_count(dims) > std::ssize(bytes_) / width_)
        refuse("it is truncated: {} bytes cannot hold {}", bytes_.size(), to_string(dims));
    });
  }

  Array(std::string_view bytes, const std::string& type, Dims own_dims)
      : dims(std::move(own_dims)), file_(InputFile("", bytes)), bytes_(bytes) {
    set_type(type, false);
  }

  float operator[](int64_t index) const {
    const char* element = &bytes_[index * width_];
    char reversed[8];
    if (big_endian_) element = std::reverse_copy(element, element + width_, reversed) - width_;
    return static_cast<float>(load_(element));
  }

  bool holds_bytes() const { return width_ == 1; }

  Dims dims;

 private:
  std::string_view take(size_t count) {
    if (count > bytes_.size()) refuse("its header is truncated");
    const std::string_view head = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return head;
  }

  int64_t take_number(int width, bool big_endian) {
    return *number_at(take(width), 0, width, big_endian);
  }

  void set_type(const std::string& code, bool big_endian) {
    const std::map<std::string, double (*)(const char*)> loaders{
        {"u1", load<uint8_t>},  {"i1", load<int8_t>},   {"u2", load<uint16_t>},
        {"i2", load<int16_t>},  {"u4", load<uint32_t>}, {"i4", load<int32_t>},
        {"u8", load<uint64_t>}, {"i8", load<int64_t>},  {"f4", load<float>},
        {"f8", load<double>},   {"f2", load_half},      {"b1", load<uint8_t>}};
    if (!loaders.contains(code))
      refuse("its element type '{}' is not supported; use uint8 or float32", code);
    load_ = loaders.at(code);
    width_ = code[1] - '0';
    big_endian_ = big_endian && width_ > 1;
  }

  void parse_idx() {
    if (!is_idx(bytes_)) refuse("it is neither IDX nor NumPy data");
    const std::string_view head = take(4);
    const std::map<int, std::string> types{{8, "u1"},  {9, "i1"},  {11, "i2"},
                                           {12, "i4"}, {13, "f4"}, {14, "f8"}};
    set_type(types.contains(head[2]) ? types.at(head[2]) : "?", true);
    for (int i = 0; i < head[3]; ++i) dims.push_back(take_number(4, true));
  }

  void parse_npy() {
    const bool short_header = take(8)[6] == 1;
    const std::string header(take(take_number(short_header ? 2 : 4, false)));
    const auto value_of = [&](const std::string& key, char open, char close) {
      const size_t at = header.find("'" + key + "':");
      const size_t begin = at == std::string::npos ? at : header.find(open, at + key.size() + 3);
      if (begin == std::string::npos) refuse("its header has no '{}'", key);
      return header.substr(begin + 1, header.find(close, begin + 1) - begin - 1);
    };
    if (value_of("fortran_order", ' ', ',') != "False")
      refuse("it is in Fortran order; save numpy.ascontiguousarray of it");
    const std::string type = value_of("descr", '\'', '\'');
    set_type(type.empty() ? type : type.substr(1), type.starts_with('>'));
    std::istringstream shape(value_of("shape", '(', ')'));
    for (int64_t dim = 0; shape >> dim; shape.ignore(8, ',')) {
      if (dim < 0) refuse("its shape is negative");
      dims.push_back(dim);
    }
  }

  MappedFile file_;
  std::string unpacked_;
  std::string_view bytes_;
  double (*load_)(const char*) = nullptr;
  int width_ = 1;
  bool big_endian_ = false;
};

Path labels_beside(const Path& images) {
  std::string name = images.filename().string();
  const size_t at = name.rfind("images");
  Path own = Path(images).replace_extension(".labels.npy");
  if (at == std::string::npos || is_there(own)) return own;
  name.replace(at, 6, "labels");
  if (const size_t rank = name.rfind("idx3"); rank != std::string::npos) name[rank + 3] = '1';
  return images.parent_path() / name;
}

class ImageArray final : public Dataset {
 public:
  explicit ImageArray(const Path& path) : path_(path), array_(path) {
    settle_shape();
    try {
      if (const Path file = labels_beside(path); is_there(file)) read_labels(file);
    } catch (const InputError& error) {
      warnings_.push_back(
          fmt::format("the labels beside the images are not used: {}", error.what()));
    }
  }

  ImageArray(std::string_view bytes, const std::string& type, Dims dims, std::vector<int> labels)
      : path_("the array"), array_(bytes, type, std::move(dims)), is_a_file_(false) {
    settle_shape();
    if (!labels.empty()) labels_ = std::move(labels);
  }

  int size() const override { return static_cast<int>(labels_.size()); }
  int label(int index) const override { return labels_[index]; }
  std::string name(int index) const override {
    return fmt::format("{}, image {}", path_.string(), index);
  }

  std::vector<Path> files() const override {
    return is_a_file_ ? std::vector{labels_beside(path_)} : std::vector<Path>();
  }
  Warnings warnings() const override { return warnings_; }

  Image image(int index, const Admit&) const override {
    Image image{shape_, std::vector<float>(shape_.size()),
                array_.holds_bytes() ? Image::Order::rgb : Image::Order::as_needed};
    const int64_t area = shape_.area();
    for (int64_t i = 0; i < shape_.size(); ++i) {
      image.pixels[i] =
          array_[index * shape_.size() + (channels_last_ ? i % area * shape_.c + i / area : i)];
    }
    return image;
  }

 private:
  void settle_shape() {
    Dims dims = array_.dims;
    if (dims.size() == 2) dims.resize(4, 1);
    if (dims.size() == 3) dims.insert(dims.begin() + 1, 1);
    if (dims.size() != 4 || dims[0] > INT32_MAX) {
      refuse("{}: images should be NxC, NxHxW, NxCxHxW or NxHxWxC, not {}", path_.string(),
             to_string(array_.dims));
    }
    channels_last_ = dims[3] <= 4 && dims[1] > 4 && (dims[2] > 1 || dims[3] > 1);
    if (channels_last_) std::rotate(dims.begin() + 1, dims.begin() + 3, dims.end());
    naming(path_.string(), [&] { check_image_size(dims[1], dims[2], dims[3]); });
    shape_ = {static_cast<int>(dims[1]), static_cast<int>(dims[2]), static_cast<int>(dims[3])};
    labels_.assign(dims[0], kNoLabel);
  }

  void read_labels(const Path& file) {
    const Array labels(file);
    if (element_count(labels.dims) != size())
      refuse("{}: {} labels for {} images", file.string(), to_string(labels.dims), size());
    for (int i = 0; i < size(); ++i)
      labels_[i] = labels[i] >= 0 && labels[i] < 1e9F ? static_cast<int>(labels[i]) : kNoLabel;
  }

  Path path_;
  Array array_;
  bool is_a_file_ = true;
  Shape shape_;
  bool channels_last_ = false;
  std::vector<int> labels_;
  Warnings warnings_;
};

}  // namespace

bool is_array_file(const Path& path) {
  const MappedFile file(path);
  return file.bytes().starts_with(kNpyMagic) || file.bytes().starts_with(kGzipMagic) ||
         is_idx(file.bytes());
}

std::unique_ptr<Dataset> open_image_array(const Path& path) {
  return std::make_unique<ImageArray>(path);
}

std::unique_ptr<Dataset> image_array_of(std::string_view bytes, const std::string& type, Dims dims,
                                        std::vector<int> labels) {
  return std::make_unique<ImageArray>(bytes, type, std::move(dims), std::move(labels));
}

Tensor read_npy(const Path& path) {
  const Array array(path);
  std::vector<float> values(element_count(array.dims));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = array[i];
  return {array.dims, std::move(values)};
}

void write_npy(const Tensor& tensor, const Path& path) {
  std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}",
                                   fmt::join(tensor.dims(), ", "));
  header.append(63 - (header.size() + 10) % 64, ' ') +=
      '\n';  // The values start at a multiple of 64.
  FileWriter file(path);
  file.write(std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(header.size()) +
             static_cast<char>(header.size() >> 8) + header);
  file.write({reinterpret_cast<const char*>(tensor.data()), tensor.values().size_bytes()});
  file.commit();
}

}  // namespace prune
