#pragma once

#include "runtime/device.h"

namespace prune::cpu {

constexpr const char* kPlainAlgorithm = "gemm";

/// Sets the size of the one OpenMP pool that serves OpenBLAS, oneDNN and our loops. With 0 it is
/// OMP_NUM_THREADS, or else every available processor.
void use_threads(int threads);

std::unique_ptr<Device> make_device();

}  // namespace prune::cpu
