#pragma once

#include <string>
#include <vector>

namespace prune {

/// Rewrites the single-dash flags of `caffe time`, `test` and `train` as ours. Returns whether
/// there were any.
bool translate_caffe_flags(std::vector<std::string>& arguments);

}  // namespace prune
