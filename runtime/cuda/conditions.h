#pragma once

#include <functional>
#include <optional>

#include "runtime/description.h"

namespace prune::cuda {

/// Finds one of NVML's functions by its name, or gives null.
using NvmlLookup = std::function<void*(const char*)>;

/// In the library that comes with the driver.
void* installed_nvml(const char* name);

/// None if NVML is absent, or does not know the GPU at this PCI address. What it cannot tell is 0.
std::optional<GpuConditions> conditions_at(const std::string& pci_address, const NvmlLookup& find);

}  // namespace prune::cuda
