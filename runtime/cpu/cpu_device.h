#pragma once

#include "runtime/device.h"

namespace prune::cpu {

/// Sets the size of the one OpenMP pool that serves OpenBLAS, oneDNN and our loops. With 0 it is
/// OMP_NUM_THREADS, or else every available processor.
void use_threads(int threads);

/// Binds each of the pool's threads to one of `processors`, in turn. Throws InputError if it may
/// not.
void pin_threads(const std::vector<int>& processors);

std::unique_ptr<Device> make_device();

}  // namespace prune::cpu
