#pragma once

#include <optional>
#include <string>
#include <vector>

namespace prune {

/// The hardware and libraries that a device's times depend on. What does not apply is empty or 0.
struct DeviceDescription {
  enum class Kind { cpu, cuda, gpu_profile };

  Kind kind = Kind::cpu;
  std::string name{};

  // A CPU's.
  int threads = 0;
  int vector_lanes = 0;
  std::string vector_instructions{};
  std::string onednn{};
  std::string onednn_instructions{};
  std::string openblas{};
  std::string openblas_instructions{};

  // A GPU's.
  std::string compute_capability{};
  std::string driver{};
  std::string cuda{};
  std::string cudnn{};
  std::string cublas{};
  std::optional<bool> memory_pool{};

  bool is_gpu() const { return kind != Kind::cpu; }
  /// The channels that fill its vectors or tiles.
  int channel_multiple() const { return vector_lanes == 16 ? 16 : 8; }
};

/// What else decides a GPU's speed, at one moment.
struct GpuConditions {
  int clock_mhz = 0;
  int most_clock_mhz = 0;
  int memory_clock_mhz = 0;
  int celsius = 0;
  std::vector<std::string> throttled_by{};
  int other_processes = 0;
};

}  // namespace prune
