#pragma once

#include "prune/prune.h"
#include "prune/recipe/recipe.h"

namespace prune {

/// The recipe that the options name, with their settings and flags applied.
Recipe load_recipe(const CompressOptions& options);

/// Compresses, finetunes if the recipe says so, tests, times and reports. With a `baseline`, the
/// recipe's model is taken as that one's compressed form, and is only finetuned.
Result run_recipe(Recipe recipe, const CompressOptions& options, const ModelSource& baseline = {});

}  // namespace prune
