#pragma once
// Results as JSON. docs/formats.md lists the keys; none that is released may change its meaning.

#include "prune/compress/run.h"
#include "prune/context/json_file.h"
#include "runtime/graph/costs.h"

namespace prune {

constexpr int kJsonFormatVersion = 1;

Json or_null(const std::optional<double>& value);
Json to_json(const Costs& costs);
Json to_json(const Costs& costs, std::optional<int64_t> file_bytes);
Json to_json(const Quality& quality);
Json to_json(const Costs& costs, int64_t file_bytes, const Quality& quality);
Json to_json(const LayerOutcome& layer);

/// A whole file: the format's version, the body, and the run's warnings.
std::string json_document(const Json& body, const Warnings& warnings);

}  // namespace prune
