#pragma once

#include "prune/explain/diagnosis.h"
#include "prune/setup/json_file.h"

namespace prune {

Json to_json(const NetworkTiming& timing);

/// Reads what `prune time --json` wrote.
NetworkTiming read_timing(const Path& file);

/// `findings`, `verdict`, `gap` and `pairs`.
Json to_json(const Diagnosis& diagnosis, const NetworkTiming& compressed);

}  // namespace prune
