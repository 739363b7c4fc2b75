#pragma once

#include "prune/prune.h"

namespace prune {

/// `prune finetune --solver`
Result finetune_by_solver(const FinetuneOptions& options);

}  // namespace prune
