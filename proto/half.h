#pragma once
// IEEE half precision, by its bits.

#include <bit>
#include <cstdint>

namespace prune {

__extension__ using Half = _Float16;

inline float from_half(uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); }
inline uint16_t to_half(float value) { return std::bit_cast<uint16_t>(static_cast<Half>(value)); }

}  // namespace prune
