#include "prune/setup/context.h"

#include <unistd.h>

#include <charconv>
#include <cmath>
#include <fstream>
#include <sstream>

#include "prune/setup/gpu.h"
#include "reconstruct/linear_algebra.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/processor.h"
#include "runtime/error.h"
#include "runtime/module.h"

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
  cpu::use_threads(options.threads > 0 ? options.threads
                   : pinned.empty()    ? shared_threads()
                                       : static_cast<int>(pinned.size()));
  if (!pinned.empty()) cpu::pin_threads(pinned);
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
      seed(options.seed.value_or(0)) {
  device->warn = [this](const std::string& text) { console.warn(text); };
  console.flops = [this] { return device->flops + linear_algebra_flops(); };
}

int64_t parse_bytes(const std::string& text, const std::string& flag) {
  double number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  std::string unit = lower_case(std::string(trimmed({end, text.data() + text.size()})));
  if (unit.ends_with('b')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit[1] == 'i';
  const size_t power = unit.empty() ? 0 : std::string("kmgt").find(unit[0]) + 1;
  const double bytes = number * std::pow(binary ? 1024 : 1000, power);
  if (!(bytes >= 0 && bytes < 1e18) || (!unit.empty() && power == 0) ||
      unit.size() > (binary ? 2 : 1)) {
    refuse("{}: '{}' is not a size such as 4GB or 8MiB", flag, text);
  }
  return static_cast<int64_t>(bytes);
}

std::vector<int> parse_numbers(const std::string& text, const std::string& flag, int least,
                               int most) {
  std::vector<int> numbers;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    const std::string range(trimmed(item));
    const char* end = range.data() + range.size();
    int first = -1;
    const char* read = std::from_chars(range.data(), end, first).ptr;
    int last = first;
    if (read != end && *read == '-') read = std::from_chars(read + 1, end, last = -1).ptr;
    if (read != end || first < least || last < first || last > most)
      refuse("{}: '{}' is not a list such as 1,2,4-7 of numbers from {} to {}", flag, text, least,
             most);
    for (int number = first; number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

Path shipped_file(const Path& relative) { return installation_folder() / "share/prune" / relative; }

Path locate_named(const Path& name, const Path& folder, const char* extension, const char* what) {
  if (name.has_parent_path()) return name;
  for (const Path& place : {name, Path(name) += extension, shipped_file(folder / name),
                            shipped_file(folder / name += extension)}) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(place, ignored)) return place;
  }
  refuse("{}: no such {} in the working folder or in {}", name.string(), what,
         shipped_file(folder).string());
}

}  // namespace prune
