#pragma once
// Results as JSON. docs/formats.md lists the keys; none that is released may change its meaning.

#include <nlohmann/json.hpp>

#include "prune/calibrate/evaluate.h"
#include "prune/compress/compression.h"
#include "prune/explain/timing.h"
#include "runtime/graph/costs.h"

namespace prune {

using Json = nlohmann::ordered_json;

constexpr int kJsonFormatVersion = 1;

Json to_json(const Costs& costs);
Json to_json(const Accuracy& accuracy);
Json to_json(const Summary& summary);
Json to_json(const NetworkTiming& timing);
Json to_json(const LayerOutcome& layer);

/// A whole file: the format's version, the body, and the run's warnings.
std::string json_document(const Json& body, const Console& console);

}  // namespace prune
