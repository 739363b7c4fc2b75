#pragma once

#include <functional>
#include <vector>

namespace prune {

/// The factorisations of layers with this few inputs are too small to keep several threads busy.
constexpr int kSmallLayerInputs = 2400;

/// How many small layers are worked on at once.
int layers_at_once();

/// Calls work(i) for each job, whose largest layer has `inputs[i]` inputs. Small jobs get a thread
/// each, and the others have all threads in turn.
void side_by_side(const std::vector<int>& inputs, const std::function<void(int)>& work);

}  // namespace prune
