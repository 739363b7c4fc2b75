#pragma once

#include <string>
#include <vector>

namespace prune {

/// "; did you mean 'x'?" for the nearest of `known`, or nothing if none is near.
std::string suggestion(const std::string& given, const std::vector<std::string>& known);

size_t edit_distance(const std::string& a, const std::string& b);

}  // namespace prune
