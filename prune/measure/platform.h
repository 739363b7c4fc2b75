#pragma once

#include <map>
#include <optional>

#include "runtime/description.h"
#include "runtime/execution.h"

namespace prune {

/// Everything but the network that a time depends on.
struct Platform {
  DeviceDescription device;
  // Where a whole runtime is timed; otherwise these are empty.
  std::string runtime{};
  std::string runtime_version{};
  int batch = 0;
  std::optional<Execution> execution{};  ///< For a runtime that runs on our own kernels.
  std::string runtime_precision{};       ///< Of its floats, where it chooses that itself: "bf16".
  std::string provider{};                ///< ONNX Runtime's, unless that is the CPU's.
};

/// A platform as files and reports have it. What does not apply is left out.
using Labels = std::map<std::string, std::string>;

Labels labels_of(const Platform& platform);
/// Throws InputError for a number that is none.
Platform platform_from(const Labels& labels);

/// Whether times from `stored` hold `here`. Older tables lack the CUDA version, or the
/// runtime's precision.
bool is_same_platform(const Platform& stored, Platform here);

}  // namespace prune
