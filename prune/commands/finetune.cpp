#include "prune/compress/recipe_run.h"
#include "prune/finetune/solver_run.h"
#include "runtime/error.h"

namespace prune {

Result finetune(const FinetuneOptions& options) {
  if (options.solver.empty() == options.recipe.empty())
    refuse("finetune needs either --solver FILE or --recipe FILE");
  if (!options.solver.empty()) return finetune_by_solver(options);
  if (!options.snapshot.empty())
    refuse("--snapshot goes with --solver; a recipe goes on with --resume");
  Recipe recipe = load_recipe(options);
  if (!recipe.finetune) recipe.finetune.emplace();
  RecipeSetup setup(std::move(recipe), options, {options.baseline, options.baseline_weights});
  return run_recipe(setup, options);
}

}  // namespace prune
