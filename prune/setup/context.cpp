#include "prune/setup/context.h"

#include <unistd.h>

#include <fstream>

#include "prune/setup/flag_values.h"
#include "prune/setup/gpu.h"
#include "reconstruct/linear_algebra.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/processor.h"
#include "runtime/error.h"
#include "runtime/threads.h"

namespace prune {
namespace {

constexpr int kMaxThreads = 1024;

/// The machine's memory, or its control group's limit if that is lower.
int64_t available_memory() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE);
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    int64_t limit = 0;
    if (std::ifstream(file) >> limit && limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes;
}

/// Ranks that the launcher did not bind divide the machine. 0 leaves the default.
int shared_threads() {
  const int ranks = Launch::from_environment().local_size;
  const int processors = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return ranks > 1 && cpu::available_processors() == processors ? std::max(processors / ranks, 1)
                                                                : 0;
}

std::unique_ptr<Device> open_device(const Options& options, const Path& gpu_profile,
                                    Console& console) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    refuse("--threads must be from 1 to {}, not {}", kMaxThreads, options.threads);
  if (options.batch < 0 || options.batch > kMaxBatch)
    refuse("--batch must be from 1 to {}, not {}", kMaxBatch, options.batch);
  const std::vector<int> pinned = options.pin.empty()
                                      ? std::vector<int>()
                                      : parse_numbers(options.pin, "--pin", 0, kMaxThreads - 1);
  pin_threads({});  // An earlier command in this process may have pinned them.
  cpu::use_threads(options.threads > 0 ? options.threads
                   : pinned.empty()    ? shared_threads()
                                       : static_cast<int>(pinned.size()));
  pin_threads(pinned);
  const bool on_cpu = options.device.empty() || options.device == "cpu";
  if (gpu_profile.empty()) return on_cpu ? cpu::make_device() : open_gpu(options.device);
  if (!on_cpu) refuse("give --device or --gpu-profile, not both");
  return open_gpu_profile(gpu_profile, console);
}

}  // namespace

Context::Context(const Options& options, const Path& gpu_profile)
    : team(join_team()),
      console(team->leads() ? options.log : nullptr, options.log_is_terminal),
      device(open_device(options, gpu_profile, console)),
      memory(options.memory.empty() ? available_memory() / 2 / Launch::from_environment().local_size
                                    : parse_bytes(options.memory, "--memory")),
      seed(options.seed.value_or(0)),
      outputs(options.reserved) {
  protect({options.model, options.weights, options.data, options.test_data, options.preprocess,
           gpu_profile});
  device->warn = [this](const std::string& text) { console.warn(text); };
  console.flops = [this] { return device->flops + linear_algebra_flops(); };
}

void Context::protect(const std::vector<Path>& inputs) const {
  for (const Path& output : outputs) require_writable(output, inputs);
}

}  // namespace prune
