#pragma once

#include "runtime/device.h"
#include "runtime/timing/samples.h"

namespace prune {

/// When to stop repeating.
struct Patience {
  double seconds = 1;       ///< The cap, for each thing timed.
  double precision = 0.01;  ///< Stop once the median's confidence interval is within this share.
  int min_samples = 9;
  int max_samples = 1000;
  bool watch_scheduler = false;
  /// With four things or more, divides each round by how slow the machine was for most of them.
  bool cancel_drift = false;
};

/// When a sample began, and what the operating system did during it.
struct SampleEvents {
  double seconds = 0;
  bool migrated = false;
  bool preempted = false;
  bool throttled = false;
};

struct Measurement {
  double first_call_ms = 0;  ///< The first run, which loads and compiles. Not among the samples.
  std::vector<double> samples_ms;
  std::vector<SampleEvents> events;  ///< For each sample, if they were watched for.
  Summary summary;
  double preemptions_per_second = 0;      ///< For each thread, over the whole of the timing.
  std::optional<double> waiting_share{};  ///< Of that time, for which a thread had no processor.
};

/// Does something so many times, and returns the milliseconds that took.
using Timed = std::function<double(int repeats)>;

/// Times the things in turn, round after round, so that drift in the machine falls on all alike.
std::vector<Measurement> measure(const std::vector<Timed>& things, const Patience& patience);

/// Of one thing's time to another's, round by round, so that drift in the machine cancels.
Summary ratio(const Measurement& one, const Measurement& other);

}  // namespace prune
