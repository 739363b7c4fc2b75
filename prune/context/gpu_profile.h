#pragma once

#include "prune/context/log.h"
#include "runtime/device.h"

namespace prune {

/// A device that only predicts, from a profile file or a shipped one's name.
std::unique_ptr<Device> open_gpu_profile(const Path& name, Log& log);

/// The profile file of a real GPU.
std::string gpu_profile_text(int gpu);

}  // namespace prune
