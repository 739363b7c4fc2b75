#include "prune/compress/recipe_run.h"

namespace prune {

Result compress(const CompressOptions& options) {
  return run_recipe(load_recipe(options), options);
}

}  // namespace prune
