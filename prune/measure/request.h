#pragma once

#include "prune/context/context.h"
#include "runtime/images.h"
#include "runtime/timing/measure.h"

namespace prune {

struct TimingRequest {
  Execution execution;  ///< With no algorithm named, every one is timed.
  bool backward = false;
  bool layers = true;
  bool experiments = false;
  std::vector<int> batches{};           ///< Others at which to time the whole network.
  const ImageSource* images = nullptr;  ///< To measure the wait for.
  Patience whole{.min_samples = 20, .watch_scheduler = true};
  Patience layer{0.05, 0.02, 5, 40, false, true};
};

/// How a model is timed unless the user says otherwise: as it would be deployed.
inline Execution deployed_execution(const Device& device, int batch) {
  return {.batch = std::max(batch, 1),
          .repeatable = false,
          .math = device.is_gpu() ? Math::tf32 : Math::fp32,
          .cuda_graph = device.is_gpu() && !device.predicts_only()};
}

}  // namespace prune
