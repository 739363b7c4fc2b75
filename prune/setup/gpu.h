#pragma once

#include "prune/setup/console.h"
#include "runtime/device.h"

namespace prune {

/// `device` is "cuda" or "cuda:N".
std::unique_ptr<Device> open_gpu(const std::string& device);

/// A device that only predicts, from a profile file or a shipped one's name.
std::unique_ptr<Device> open_gpu_profile(const Path& name, Console& console);

/// The profile file of a real GPU.
std::string gpu_profile_text(const std::string& device);

}  // namespace prune
