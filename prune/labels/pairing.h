#pragma once

#include "proto/files.h"

namespace prune {

/// For each of `files`, the index of the one of `others` that has its name, or -1. Folders tell
/// equal names apart. Extensions may differ, and so may what all the names of one side begin or end
/// with, as in 1.jpg and 1_mask.png. Throws InputError if a name is ambiguous.
std::vector<int> paired_by_name(const std::vector<Path>& files, const std::vector<Path>& others);

}  // namespace prune
