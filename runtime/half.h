#pragma once
// IEEE half precision, by its bits.

#include <bit>
#include <cstdint>

#include "runtime/portable.h"

#if defined(__CUDACC__)
#include <cuda_fp16.h>
#endif

namespace prune {

#if defined(__CUDACC__)
PRUNE_PORTABLE inline float from_half(uint16_t bits) {
  return __half2float(__ushort_as_half(bits));
}
PRUNE_PORTABLE inline uint16_t to_half(float value) {
  return __half_as_ushort(__float2half(value));
}
#else
#if defined(__aarch64__)
using Half = __fp16;
#else
__extension__ using Half = _Float16;
#endif

inline float from_half(uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); }
inline uint16_t to_half(float value) { return std::bit_cast<uint16_t>(static_cast<Half>(value)); }
#endif

}  // namespace prune
