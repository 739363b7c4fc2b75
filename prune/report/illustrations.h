#pragma once

#include "prune/compress/illustrations.h"
#include "prune/report/page.h"

namespace prune {

/// Each image twice: with the original's boxes or masks, and with the compressed model's.
void add_illustrations(const std::vector<Illustration>& illustrations, Page& page);

}  // namespace prune
