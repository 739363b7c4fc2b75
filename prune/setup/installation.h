#pragma once

#include "proto/files.h"

namespace prune {

/// A bare name is looked up in the working folder and then in the shipped `folder`, with and
/// without the extension.
Path locate_named(const Path& name, const Path& folder, const char* extension, const char* what);

}  // namespace prune
