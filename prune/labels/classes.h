#pragma once

#include <string>
#include <vector>

namespace prune {

/// The class of each folder, for a model of so many classes, which may have `names`. The folders
/// come in the order of their own names. Throws InputError, with the cause, if it cannot be told.
std::vector<int> classes_of_folders(const std::vector<std::string>& folders, int classes,
                                    const std::vector<std::string>& names);

}  // namespace prune
