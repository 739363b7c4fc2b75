#pragma once

#include "runtime/device.h"

namespace prune::cuda {

/// Throws InputError where there is no such GPU.
std::unique_ptr<Device> make_device(int index);

}  // namespace prune::cuda
