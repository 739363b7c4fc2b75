#pragma once

#include "prune/measure/timing.h"

namespace prune {

/// A layer of the original and what replaced it, as indices. Either side may be missing.
struct Pair {
  int original = -1;
  std::vector<int> parts{};
};

/// By name where that fits, and else by position in the graph. Every layer that is not fused is in
/// one pair, in the order of the second network, with the removed ones last.
std::vector<Pair> pair_layers(const std::vector<LayerTiming>& original,
                              const std::vector<LayerTiming>& compressed);

}  // namespace prune
