#pragma once

#include <cstdint>
#include <optional>

namespace prune {

/// What the operating system has done to this process so far.
struct SchedulerState {
  int processor;  ///< The calling thread's.
  int64_t preemptions;
  int64_t throttles;  ///< By its control group's processor quota.

  static SchedulerState now();
};

/// How long this process's threads have been ready to run with no processor, if the kernel counts
/// it.
std::optional<double> seconds_kept_waiting();

}  // namespace prune
