#pragma once

#include "prune/outcome.h"
#include "runtime/timing/measure.h"

namespace prune {

/// By their medians.
Timing timing_of(const Measurement& original, const Measurement& other);
/// For two that took turns, by the median of each round's ratio, in which drift cancels.
Timing paired_timing_of(const Measurement& original, const Measurement& other);

enum class Speed { untimed, too_noisy, slower, same, faster };
Speed speed_of(const std::optional<Timing>& timing);

}  // namespace prune
