#pragma once

#include "prune/compress/setup.h"

namespace prune {

/// Compresses unless there is a baseline, finetunes if the recipe says so, tests, times and
/// reports.
Result run_recipe(RecipeSetup& setup, const CompressOptions& options);

}  // namespace prune
