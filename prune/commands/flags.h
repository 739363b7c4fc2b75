#pragma once
// A command's options as the values that the steps take. Each refuses a bad one by its flag.

#include "prune/measure/request.h"
#include "prune/prune.h"
#include "prune/recipe.h"

namespace prune {

Settings settings_of(const Options& options);

/// The source with the flags applied.
ModelSource with_flags(ModelSource source, const Options& options);

/// The recipe that the options name, with their settings and flags applied.
Recipe recipe_of(const CompressOptions& options);

/// With a GPU, if the recipe times its model on one and no device is named.
Options on_device_for(const Recipe& recipe, Options options);

Execution execution_of(const TimingOptions& options, Device& device);
TimingRequest timing_request(const MeasureOptions& options, Device& device);

}  // namespace prune
