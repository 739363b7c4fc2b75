#pragma once

#include "prune/methods/method.h"

namespace prune {

/// The factorisations of layers with this few inputs are too small to keep several threads busy.
constexpr int kSmallLayerInputs = 2400;

/// How many small layers are worked on at once.
int layers_at_once();

/// Calls `work` with the index of each dial of this scope. The dials of one place come in turn,
/// with one copy of `basis`. Small places get a thread each, and the others have all threads in
/// turn.
void for_each_place(const std::vector<Dial>& dials, Method::Scope scope, const Basis& basis,
                    const std::function<void(int, Basis&)>& work);

}  // namespace prune
