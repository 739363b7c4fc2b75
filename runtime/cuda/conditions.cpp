// A CUDA toolkit need not have nvml.h, so the few calls that we make are declared here.
#include "runtime/cuda/conditions.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>

namespace prune::cuda {
namespace {

constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kNotFound = 13;
constexpr int kMultiprocessorClock = 1;
constexpr int kMemoryClock = 2;
constexpr int kDieSensor = 0;

/// The bits of nvmlClocksThrottleReasons that slow a busy GPU.
constexpr std::pair<uint64_t, const char*> kThrottles[] = {{0x4, "its power limit"},
                                                           {0x8, "a hardware slowdown"},
                                                           {0x20 | 0x40, "heat"},
                                                           {0x80, "the power brake"}};

}  // namespace

void* installed_nvml(const char* name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

std::optional<GpuConditions> conditions_at(const std::string& pci_address, const NvmlLookup& find) {
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(find(name));
    return function != nullptr ? function(arguments...) : kNotFound;
  };
  if (call("nvmlInit_v2") != kSuccess) return std::nullopt;
  std::optional<GpuConditions> conditions;
  if (void* gpu = nullptr;
      call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &gpu) == kSuccess) {
    const auto number = [&](const char* name, int which) {
      unsigned value = 0;
      return call(name, gpu, which, &value) == kSuccess ? static_cast<int>(value) : 0;
    };
    conditions = {number("nvmlDeviceGetClockInfo", kMultiprocessorClock),
                  number("nvmlDeviceGetMaxClockInfo", kMultiprocessorClock),
                  number("nvmlDeviceGetClockInfo", kMemoryClock),
                  number("nvmlDeviceGetTemperature", kDieSensor)};
    unsigned long long reasons = 0;
    call("nvmlDeviceGetCurrentClocksThrottleReasons", gpu, &reasons);
    for (const auto& [bits, name] : kThrottles) {
      if ((reasons & bits) != 0) conditions->throttled_by.emplace_back(name);
    }
    // With no room for them, it only counts. A container hides their numbers, but one of them is
    // ours.
    unsigned processes = 0;
    if (call("nvmlDeviceGetComputeRunningProcesses_v3", gpu, &processes,
             static_cast<void*>(nullptr)) == kInsufficientSize)
      conditions->other_processes = std::max(static_cast<int>(processes) - 1, 0);
  }
  call("nvmlShutdown");
  return conditions;
}

}  // namespace prune::cuda
