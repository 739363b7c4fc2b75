#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace prune {

/// By class, as the model's metadata gives them. Empty if it does not.
std::vector<std::string> class_names_of(const Graph& graph);

/// The class of each folder, for a model of so many classes, which may have `names`. The folders
/// come in the order of their own names. Throws InputError, with the cause, if it cannot be told.
std::vector<int> classes_of_folders(const std::vector<std::string>& folders, int classes,
                                    const std::vector<std::string>& names);

}  // namespace prune
