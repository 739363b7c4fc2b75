#pragma once

#include <cstdint>

namespace prune {

/// What the operating system has done to this process so far.
struct SchedulerState {
  int processor;  ///< The calling thread's.
  int64_t preemptions;
  int64_t throttles;  ///< By its control group's processor quota.

  static SchedulerState now();
};

}  // namespace prune
