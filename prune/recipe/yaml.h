#pragma once
// Recipes as text.

#include "proto/files.h"
#include "prune/recipe.h"

namespace prune {

/// Of a recipe, or of a file of preprocessing, which may be a plan.
int format_version_of(const Path& file);

/// The settings that take out of a recipe what belongs to its own model, for another to replace it.
std::vector<std::string> settings_for_another_model(const Path& recipe);

/// What Recipe::load reads, with paths relative to `folder`. With none, they are absolute.
std::string to_yaml(const Recipe& recipe, const Path& folder = {});

/// "{image: photos/, mask: masks.npy}"
std::vector<InputData> parse_input_data(const std::string& text);

/// "{crop: 224, mean: 128}"
Preprocess parse_preprocess(const std::string& text);

/// "3x224x224"
Shape parse_shape(const std::string& text);

}  // namespace prune
