#pragma once
// A data set as Ultralytics describes one, in a YAML file.

#include "proto/files.h"
#include "prune/images.h"

namespace prune {

enum class Split { train, val };

/// By its extension.
bool is_description(const Path& file);

bool has_split(const Path& description, Split split);

/// With the names of their classes. Throws InputError, with the paths that were tried, if they are
/// not there.
Images::Contents described_images(const Path& description, Split split);

}  // namespace prune
