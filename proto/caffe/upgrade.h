#pragma once

#include "proto/caffe/messages.h"

namespace prune::caffe {

/// Rewrites Caffe's older syntaxes in the current one: V1 `layers`, inputs declared on the
/// network, and transformations inside a data layer's own settings.
void upgrade(Net& net);

}  // namespace prune::caffe
