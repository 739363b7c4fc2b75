#include "prune/context/checked_gpu.h"

#include <fstream>

#include "runtime/cpu/cpu_device.h"
#include "runtime/cuda/loader.h"
#include "runtime/error.h"
#include "runtime/random.h"
#include "runtime/self_check.h"

namespace prune {

std::unique_ptr<Device> open_checked_gpu(int index, const Path& cache, Log& log) {
  const cuda::Module& module = cuda::load_module();
  std::unique_ptr<Device> gpu = module.make_device(index);
  const DeviceDescription own = gpu->description();
  const std::string setting = fmt::format("{} {} {} {} {} {}", PRUNE_VERSION, own.name, own.driver,
                                          own.cuda, own.cudnn, own.cublas);
  const Path record = cache / fmt::format("self-check-{:016x}.txt", Random(0).fork(setting).next());
  if (!cache.empty() && is_there(record)) return gpu;
  bool is_sound = true;
  for (const KernelCheck& check : self_check(*gpu, *cpu::make_device())) {
    if (check.failure.empty()) continue;
    const std::string fault =
        fmt::format("'{}' failed its self-check on this GPU: {}", check.name, check.failure);
    if (!check.is_algorithm)
      refuse("{}. Please report what 'prune info --device cuda' prints", fault);
    log.warn(fault + ". It is not used");
    module.bar_algorithm(*gpu, check.name);
    is_sound = false;
  }
  if (is_sound && !cache.empty()) {
    // If this cannot be written, the next run checks again.
    std::error_code ignored;
    create_directories(cache, ignored);
    std::ofstream(record) << setting << '\n';
  }
  return gpu;
}

}  // namespace prune
