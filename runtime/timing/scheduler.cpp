#include "runtime/timing/scheduler.h"

#include <sched.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace prune {

SchedulerState SchedulerState::now() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  SchedulerState state{sched_getcpu(), usage.ru_nivcsw, 0};
  for (const char* file : {"/sys/fs/cgroup/cpu.stat", "/sys/fs/cgroup/cpu/cpu.stat"}) {
    std::ifstream statistics(file);
    std::string key;
    for (int64_t value = 0; statistics >> key >> value;) {
      if (key == "nr_throttled") state.throttles += value;
    }
  }
  return state;
}

std::optional<double> seconds_kept_waiting() {
  std::optional<double> seconds;
  std::error_code absent;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", absent)) {
    double running_ns = 0;
    double waiting_ns = 0;
    if (std::ifstream(thread.path() / "schedstat") >> running_ns >> waiting_ns && running_ns > 0)
      seconds = seconds.value_or(0) + 1e-9 * waiting_ns;
  }
  return seconds;
}

}  // namespace prune
