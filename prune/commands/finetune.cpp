#include "prune/commands/recipe_run.h"
#include "prune/commands/solver.h"
#include "runtime/error.h"

namespace prune {

Result finetune(const FinetuneOptions& options) {
  if (options.solver.empty() == options.recipe.empty())
    refuse("finetune needs either --solver FILE or --recipe FILE");
  if (!options.solver.empty()) return finetune_by_solver(options);
  if (!options.snapshot.empty())
    refuse("--snapshot goes with --solver; a recipe goes on with --resume");
  Recipe recipe = recipe_of(options);
  if (!recipe.finetune) recipe.finetune.emplace();
  return run_recipe(recipe, options, {options.baseline, options.baseline_weights});
}

}  // namespace prune
