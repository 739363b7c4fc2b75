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
};

struct Measurement {
  double first_call_ms = 0;  ///< The first run, which loads and compiles. Not among the samples.
  std::vector<double> samples_ms;
  Summary summary;
};

/// Times `programs` in turn, round after round, so that drift in the machine falls on all alike.
std::vector<Measurement> measure(const std::vector<Program*>& programs, const Patience& patience);

/// Compiles all of `graph`, and gives it seeded random inputs: zeros would flatter some kernels.
std::unique_ptr<Program> compile_for_timing(Device& device, const Graph& graph,
                                            const Execution& execution);

}  // namespace prune
