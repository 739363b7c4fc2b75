// Protobuf's wire format by hand, so that tests check our schema's field numbers against Caffe's.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace prune::testing::wire {

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

inline std::string number(int field, uint64_t value) { return varint(field << 3) + varint(value); }
inline std::string bytes(int field, const std::string& payload) {
  return varint(field << 3 | 2) + varint(payload.size()) + payload;
}

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string blob(const std::vector<int>& dims, const std::vector<float>& values) {
  std::string shape;
  for (const int dim : dims) shape += varint(dim);
  return bytes(7, bytes(1, shape)) + bytes(5, raw(values));
}

/// A blob with the four fixed dimensions of Caffe's first years.
inline std::string legacy_blob(int num, int channels, int height, int width,
                               const std::vector<float>& values) {
  return number(1, num) + number(2, channels) + number(3, height) + number(4, width) +
         bytes(5, raw(values));
}

inline std::string layer(const std::string& name, const std::vector<std::string>& blobs) {
  std::string message = bytes(1, name);
  for (const std::string& one : blobs) message += bytes(7, one);
  return bytes(100, message);
}

}  // namespace prune::testing::wire
