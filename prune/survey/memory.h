#pragma once

#include "prune/methods/method.h"

namespace prune {

/// Upper estimates, in bytes, of what each stage needs before it caches any activations.
struct MemoryNeeds {
  int64_t survey = 0;
  int64_t rebuild = 0;

  int64_t most() const { return std::max(survey, rebuild); }
};

MemoryNeeds estimate_memory(const Recipe& recipe, const Graph& graph,
                            const std::vector<Dial>& dials, int images);

}  // namespace prune
