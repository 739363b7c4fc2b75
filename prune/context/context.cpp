#include "prune/context/context.h"

#include <unistd.h>

#include "prune/context/checked_gpu.h"
#include "prune/context/gpu_profile.h"
#include "prune/context/numbers.h"
#include "reconstruct/linear_algebra.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/processor.h"
#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace prune {
namespace {

/// Ranks that the launcher did not bind divide the machine. 0 leaves the default.
int shared_threads(int ranks) {
  const int processors = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return ranks > 1 && cpu::available_processors() == processors ? std::max(processors / ranks, 1)
                                                                : 0;
}

std::unique_ptr<Device> open_device(const Settings& settings, const Path& gpu_profile,
                                    int local_ranks, Log& log) {
  if (settings.threads < 0 || settings.threads > kMaxThreads)
    refuse("--threads must be from 1 to {}, not {}", kMaxThreads, settings.threads);
  for (const int processor : settings.processors) {
    if (processor < 0 || processor >= kMaxThreads) refuse("there is no processor {}", processor);
  }
  pin_threads({});  // An earlier run in this process may have pinned them.
  cpu::use_threads(settings.threads > 0          ? settings.threads
                   : settings.processors.empty() ? shared_threads(local_ranks)
                                                 : static_cast<int>(settings.processors.size()));
  pin_threads(settings.processors);
  if (gpu_profile.empty())
    return settings.gpu ? open_checked_gpu(*settings.gpu, settings.cache, log) : cpu::make_device();
  if (settings.gpu) refuse("give --device or --gpu-profile, not both");
  return open_gpu_profile(gpu_profile, log);
}

}  // namespace

Context::Context(const Settings& settings, std::unique_ptr<Team> members, const Path& gpu_profile)
    : team(std::move(members)),
      log(team->leads() ? settings.progress : Listener()),
      device(open_device(settings, gpu_profile, team->local_size(), log)),
      memory(settings.memory.value_or(available_memory() / 2 / team->local_size())),
      memory_was_set(settings.memory.has_value()) {
  device->warn = [this](const std::string& text) { log.warn(text); };
  device->cache_folder = settings.cache;
  log.is_cancelled = settings.is_cancelled;
  if (settings.is_cancelled) device->before_run = [this] { log.stop_if_cancelled(); };
  metric = settings.metric;
  log.flops = [this] { return device->flops + linear_algebra_flops(); };
}

void Context::plan_for(const Path& profile) {
  if (!profile.empty()) predictor = open_gpu_profile(profile, log);
}

void Context::require_memory(int64_t bytes) const {
  if (memory_was_set && bytes > memory)
    refuse("this run needs about {} of memory, and --memory allows {}", bytes_text(bytes),
           bytes_text(memory));
}

}  // namespace prune
