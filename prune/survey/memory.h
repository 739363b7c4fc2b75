#pragma once

#include "prune/methods/method.h"

namespace prune {

/// Upper estimates, in bytes, of what each stage needs before it caches any activations.
struct MemoryNeeds {
  int64_t survey = 0;
  int64_t rebuild = 0;

  int64_t most() const { return std::max(survey, rebuild); }
};

/// `images` counts their variants too.
MemoryNeeds estimate_memory(const Recipe& recipe, const Graph& graph,
                            const std::vector<Dial>& dials, int64_t images, bool builds_rivals,
                            const Device& device);

/// What is worth keeping of the activations of so many images, if no memory is named.
int64_t default_cache_bytes(const Graph& graph, int64_t images);

}  // namespace prune
