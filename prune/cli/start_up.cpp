// OpenBLAS maps a buffer for each thread as it is loaded, before main, and spins if it cannot.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "runtime/memory.h"

namespace prune {
namespace {

void require_room_to_start(int, char**, char** environment) {
  constexpr std::string_view kThreads = "OMP_NUM_THREADS=";
  constexpr std::string_view kMessage =
      "prune: out of memory; raise ulimit -v, or set OMP_NUM_THREADS=1\n";
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const int processors = std::min(CPU_COUNT(&allowed), 64);
  int threads = processors;
  for (; *environment != nullptr; ++environment) {
    if (const std::string_view setting = *environment; setting.starts_with(kThreads))
      std::from_chars(setting.data() + kThreads.size(), setting.data() + setting.size(), threads);
  }
  if (blas_buffers_fit(std::min(threads, processors))) return;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

// What is listed in this section runs before any library starts.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kBeforeLibraries =
    &require_room_to_start;

}  // namespace
}  // namespace prune
