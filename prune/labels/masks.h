#pragma once

#include "prune/labels/search.h"
#include "runtime/annotations.h"

namespace prune {

/// A PNG file of class numbers for each image. Null unless their folder is named. Throws
/// InputError, naming the file, for one that is not that.
std::shared_ptr<const Annotations> mask_labels(const LabelSearch& search, int classes);

}  // namespace prune
