#pragma once

#include "prune/finetune/training_run.h"
#include "prune/report/output_folder.h"

namespace prune {

/// `prune finetune --solver`
Result finetune_by_solver(const FinetuneOptions& options);

}  // namespace prune
