#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace prune::caffe {

/// Each top-level `layer { ... }` of a prototxt that has parsed, exactly as it is written. A fork's
/// settings are not in our schema, so only their text can be kept.
std::vector<std::string> layer_texts(std::string_view prototxt);

}  // namespace prune::caffe
