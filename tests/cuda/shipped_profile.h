#pragma once

#include <string>

namespace prune::testing {

/// cuDNN's JSON from the shipped profile `gpu`, such as "h100".
std::string shipped_properties(const std::string& gpu);

}  // namespace prune::testing
