#pragma once

#include "prune/setup/context.h"
#include "runtime/images.h"
#include "runtime/timing/measure.h"

namespace prune {

struct TimingRequest {
  Execution execution;  ///< With no algorithm named, every one is timed.
  bool backward = false;
  bool layers = true;
  bool experiments = false;
  std::vector<int> batches;             ///< Others at which to time the whole network.
  const ImageSource* images = nullptr;  ///< To measure the wait for.
  Patience whole{.min_samples = 20, .watch_scheduler = true};
  Patience layer{0.05, 0.02, 5, 40, false, true};
};

/// These check the flags against the device.
TimingRequest timing_request(const TimingOptions& options, Context& context);
TimingRequest timing_request(const MeasureOptions& options, Context& context);

}  // namespace prune
