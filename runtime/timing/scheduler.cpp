#include "runtime/timing/scheduler.h"

#include <sched.h>
#include <sys/resource.h>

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

}  // namespace prune
