#pragma once

#include "prune/setup/context.h"
#include "runtime/timing/measure.h"

namespace prune {

/// One layer under one algorithm, run alone.
struct AlgorithmTiming {
  std::string name;
  std::string direction = "forward";
  std::string status = "ok";  ///< Or "unsupported", "wrong", "fused".
  std::string reason{};
  int64_t workspace_bytes = 0;
  Summary ms{};
  double first_call_ms = 0;

  bool ok() const { return status == "ok"; }
};

struct LayerTiming {
  std::string name;
  std::string type;
  Shape input;
  Shape output;
  int64_t macs = 0;
  std::string chosen{};  ///< The algorithm that the whole network ran it with.
  std::vector<AlgorithmTiming> algorithms{};

  /// Under the chosen algorithm. Zero for a layer that is fused or was not timed.
  double median_ms() const;
};

struct NetworkTiming {
  Execution execution;
  Measurement forward;  ///< The whole network, with no inner timers.
  MemoryUse memory;
  std::vector<LayerTiming> layers;

  double layer_sum_ms() const;
};

struct TimingRequest {
  Execution execution;
  bool every_algorithm = false;
  Patience whole;
  Patience layer{0.05, 0.02, 5, 200};
};

/// The networks are interleaved, so that drift in the machine falls on all alike.
std::vector<NetworkTiming> time_networks(const std::vector<const Graph*>& networks,
                                         const TimingRequest& request, Context& context);

/// Throws InputError unless the device has an algorithm of this name.
void require_algorithm(Device& device, const std::string& name);

}  // namespace prune
