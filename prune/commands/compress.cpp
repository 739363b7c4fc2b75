#include "prune/compress/recipe_run.h"

namespace prune {

Result compress(const CompressOptions& options) {
  RecipeSetup setup(load_recipe(options), options);
  return run_recipe(setup, options);
}

}  // namespace prune
