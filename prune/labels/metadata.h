#pragma once
// What Ultralytics' exporter writes into a model, and their loader reads.

#include "runtime/graph/graph.h"

namespace prune {

/// By class. Empty if it has none.
std::vector<std::string> class_names_of(const Graph& graph);
void set_class_names(Graph& graph, const std::vector<std::string>& names);

/// "detect", "segment", "pose", "obb" or "classify". Empty for a model that is not theirs.
std::string task_of(const Graph& graph);

/// The input that their loader feeds. Unknown for a model that is not theirs.
Shape exported_input_of(const Graph& graph);

/// Whether it gives each object once, and so needs no NMS.
bool is_end_to_end(const Graph& graph);

}  // namespace prune
