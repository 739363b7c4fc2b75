#pragma once

#include "prune/setup/context.h"
#include "runtime/timing/measure.h"

namespace prune {

struct TimingRequest {
  Execution execution;  ///< With no algorithm named, every one is timed.
  bool backward = false;
  Patience whole;
  Patience layer{0.05, 0.02, 5, 200};
};

/// These check the flags against the device.
TimingRequest timing_request(const TimingOptions& options, Context& context);
TimingRequest timing_request(const TimeOptions& options, Context& context);

}  // namespace prune
