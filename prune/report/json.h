#pragma once
// Results as JSON. docs/formats.md lists the keys; none that is released may change its meaning.

#include "prune/calibrate/evaluate.h"
#include "prune/compress/compression.h"
#include "prune/setup/json_file.h"
#include "runtime/graph/costs.h"

namespace prune {

constexpr int kJsonFormatVersion = 1;

Json or_null(const std::optional<double>& value);
Json to_json(const Costs& costs);
Json to_json(const Accuracy& accuracy);
Json to_json(const LayerOutcome& layer);

/// A whole file: the format's version, the body, and the run's warnings.
std::string json_document(const Json& body, const Console& console);

}  // namespace prune
