#pragma once
// The library: values in, and a value out. It prints nothing, and touches only the files that it is
// asked to. Bad input throws std::invalid_argument, and any other failure std::exception.

#include "prune/images.h"
#include "prune/model.h"
#include "prune/outcome.h"
#include "prune/recipe.h"
#include "prune/settings.h"

namespace prune {

/// Compresses `model` as `recipe` asks, fitting it to `images`. These take the place of the model,
/// the data and the preprocessing that the recipe names. Run one compression at a time.
Outcome compress(const Model& model, const Images& images, const Recipe& recipe,
                 const Settings& settings = {});

}  // namespace prune
