#pragma once

#include "prune/compress/run.h"
#include "prune/context/json_file.h"

namespace prune {

/// A line each for speed, accuracy, size, the target, and what to do next.
std::string verdict_text(const Run& run);
/// The same, as figures.
Json verdict_json(const Run& run);

/// "The model has 4.00 times fewer convolution MACs and runs ...", without its full stop. It gives
/// no figure from a timing that was too noisy.
std::string speed_text(const Costs& original, const Costs& costs,
                       const std::optional<Timing>& timing);

}  // namespace prune
