#pragma once

#include "prune/context/json_file.h"
#include "prune/explain/diagnosis.h"

namespace prune {

Json to_json(const NetworkTiming& timing);

/// Reads what `prune time --json` wrote.
NetworkTiming read_timing(const Path& file);

/// `findings`, `gap` and `pairs`.
Json to_json(const Diagnosis& diagnosis, const NetworkTiming& compressed);

}  // namespace prune
