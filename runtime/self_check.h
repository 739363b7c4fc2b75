#pragma once
// Whether a device's kernels give the right answers on this very machine.

#include "runtime/device.h"

namespace prune {

struct KernelCheck {
  std::string name;
  bool is_algorithm;    ///< Of a convolution, for which another can stand in.
  double error;         ///< Relative to the largest value.
  std::string failure;  ///< Why it is not to be used. Empty if it passed.
};

/// Runs each kind of kernel in floats and in halves, and each convolution algorithm, on a tiny
/// network.
std::vector<KernelCheck> self_check(Device& tested, Device& trusted);

}  // namespace prune
