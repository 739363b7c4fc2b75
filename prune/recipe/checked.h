#pragma once

#include "prune/recipe.h"

namespace prune {

/// The recipe with no default left open. One that was filled in by hand is held to the limits of
/// one from a file.
Recipe checked(Recipe recipe);

}  // namespace prune
