#include "proto/wire_limits.h"

#include <google/protobuf/io/coded_stream.h>

#include "runtime/error.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

/// The strings and messages among a message's fields, as far as it is sound.
int count_parts(std::string_view bytes, const std::vector<int>& bodies, int depth) {
  enum WireType { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  int parts = 0;
  while (const uint32_t tag = stream.ReadTag()) {
    const uint32_t type = tag & 7;
    uint64_t number = 0;
    if ((type == varint || type == delimited) && !stream.ReadVarint64(&number)) break;
    const uint64_t length = type == delimited ? number
                            : type == fixed64 ? 8
                            : type == fixed32 ? 4
                                              : 0;
    const size_t begin = stream.CurrentPosition();
    if (length > bytes.size() || !stream.Skip(static_cast<int>(length))) break;
    if (type != delimited) continue;
    ++parts;
    if (depth > 0 && contains(bodies, static_cast<int>(tag >> 3)))
      parts += count_parts(bytes.substr(begin, length), bodies, depth - 1);
  }
  return parts;
}

}  // namespace

void require_few_parts(const Path& path, std::string_view bytes, const std::vector<int>& bodies) {
  constexpr int kMaxParts = 1 << 19;
  if (count_parts(bytes, bodies, 2) > kMaxParts)
    refuse("{}: over the limit of {} layers and tensors", path.string(), kMaxParts);
}

}  // namespace prune
