#pragma once
// cuDNN's device properties: written on a GPU, and read anywhere.

#include "runtime/device.h"

namespace prune::cuda {

/// Throws InputError if cuDNN rejects the properties.
std::unique_ptr<Device> make_predictor(const std::string& properties_json, const std::string& name);

/// Throws InputError where there is no such GPU.
std::string export_properties(int index);

}  // namespace prune::cuda
