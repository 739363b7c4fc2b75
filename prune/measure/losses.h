#pragma once

#include "prune/measure/timing.h"

namespace prune {

/// The milliseconds that one layer's experiments won back. Each is taken from what those before it
/// left, so that none is counted twice.
struct Losses {
  double algorithm = 0;
  double workspace = 0;
  double padding = 0;
  double fusion = 0;
  double launch = 0;
  double reading = 0;
  double writing = 0;
  double thin_kernel = 0;
  double per_channel = 0;
  double wave = 0;
  double batch = 0;
  int full_batch = 0;  ///< From which a larger one gains little.
};

Losses losses_of(const LayerTiming& layer, const NetworkTiming& timing);

}  // namespace prune
