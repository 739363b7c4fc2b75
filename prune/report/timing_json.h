#pragma once

#include "prune/explain/timing.h"
#include "prune/setup/json_file.h"

namespace prune {

Json to_json(const NetworkTiming& timing);

}  // namespace prune
