#pragma once

#include "proto/data/dataset.h"

namespace prune {

/// Subfolders are classes, numbered in the byte order of their names. Without any, there are no
/// labels.
std::unique_ptr<Dataset> open_image_folder(const Path& folder);

/// Lines of `path` or `path label`.
std::unique_ptr<Dataset> open_image_list(const Path& list, const Path& root);

}  // namespace prune
