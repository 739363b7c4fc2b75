#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace prune {

/// The unsigned number of up to 4 bytes at this offset, if the bytes reach that far.
inline std::optional<uint32_t> number_at(std::string_view bytes, size_t offset, int width,
                                         bool big_endian) {
  if (offset > bytes.size() || bytes.size() - offset < static_cast<size_t>(width))
    return std::nullopt;
  uint32_t number = 0;
  for (int i = 0; i < width; ++i)
    number =
        number << 8 | static_cast<unsigned char>(bytes[offset + (big_endian ? i : width - 1 - i)]);
  return number;
}

}  // namespace prune
