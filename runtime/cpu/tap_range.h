#pragma once

#include <algorithm>

#include "runtime/graph/operators.h"

namespace prune::cpu {

struct TapRange {
  int begin;
  int end;
};

/// The output positions at which `tap` falls inside the input.
inline TapRange tap_range(const WindowAxis& axis, int tap, int input, int output) {
  const auto first_reaching = [&](int coordinate) {
    return std::clamp((coordinate - axis.source(0, tap) + axis.stride - 1) / axis.stride, 0,
                      output);
  };
  return {first_reaching(0), first_reaching(input)};
}

}  // namespace prune::cpu
