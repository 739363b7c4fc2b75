#pragma once

#include "proto/data/image_files.h"

namespace prune {

/// Lines of `path` or `path label`, or a table with such columns among others. Paths are relative
/// to `root`, or else to the list. Throws InputError, naming the line, where it would have to
/// guess.
std::vector<ImageFile> read_image_list(const Path& list, const Path& root);

}  // namespace prune
