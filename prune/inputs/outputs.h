#pragma once

#include "prune/inputs/model.h"

namespace prune {

/// The model with its outputs taken for what `asked` says, or else for what its own source does. A
/// detector is recognised if its graph leaves no doubt. Throws InputError, naming the key to set.
Model with_outputs(Model::Contents model, const ModelSource& asked);

/// A warning if some output is compared as plain numbers only because nothing says what it is.
Warnings doubts_of_outputs(const Graph& graph);

}  // namespace prune
