#pragma once
// Recipes as text.

#include "proto/files.h"
#include "prune/recipe.h"

namespace prune {

constexpr int kRecipeFormatVersion = 1;

/// What Recipe::load reads, with paths relative to `folder`. With none, they are absolute.
std::string to_yaml(const Recipe& recipe, const Path& folder = {});

/// "{image: photos/, mask: masks.npy}"
std::vector<InputData> parse_input_data(const std::string& text);

/// "3x224x224"
Shape parse_shape(const std::string& text);

}  // namespace prune
