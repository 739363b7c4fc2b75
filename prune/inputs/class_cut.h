#pragma once

#include "prune/inputs/model.h"

namespace prune {

/// Leaves the model only the classes that its source names. Throws InputError, naming what prevents
/// that.
void cut_classes(Model::Contents& model);

}  // namespace prune
