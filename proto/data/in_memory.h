#pragma once
// Images that a program supplies. `labels` is empty, or has one for each.

#include <functional>

#include "proto/data/dataset.h"

namespace prune {

std::unique_ptr<Dataset> images_in_memory(std::vector<float> values, const Shape& shape,
                                          std::vector<int> labels);

/// `load` is called by one thread at a time.
std::unique_ptr<Dataset> images_from_callback(int count, const Shape& shape,
                                              std::function<void(int, float*)> load,
                                              std::vector<int> labels);

}  // namespace prune
