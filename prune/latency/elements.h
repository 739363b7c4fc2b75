#pragma once

// The tensors of other runtimes, to and from our floats.

#include <span>

#include "runtime/graph/tensor.h"

namespace prune {

enum class Element { float16, float32, float64, byte, int32, int64 };

/// Values beyond a byte's range are clipped.
void store_as(Element element, std::span<const float> values, void* data);

Tensor tensor_from(Element element, const Dims& dims, const void* data);

}  // namespace prune
