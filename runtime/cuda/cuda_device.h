#pragma once

#include "runtime/device.h"

namespace prune::cuda {

/// Throws InputError where there is no such GPU.
std::unique_ptr<Device> make_device(int index);

/// The device, which is one of those, refuses this algorithm from now on.
void bar_algorithm(Device& device, const std::string& name);

}  // namespace prune::cuda
