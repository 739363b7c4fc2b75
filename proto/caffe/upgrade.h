#pragma once

#include "proto/caffe/messages.h"

namespace prune::caffe {

/// Rewrites Caffe's older syntaxes in the current one: V1 `layers`, inputs declared on the
/// network, and transformations inside a data layer's own settings.
void upgrade(Net& net);

/// The first step of that: from V0 to V1.
void upgrade_v0(Net& net);

}  // namespace prune::caffe
