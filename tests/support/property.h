#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>

namespace prune::testing {

/// Makes RapidCheck repeatable and quick in any program that includes this, unless RC_PARAMS is
/// set already: `RC_PARAMS="max_success=5000"` searches further, from a fresh seed.
inline const bool kPropertiesAreSeeded = setenv("RC_PARAMS", "seed=1 max_success=40", 0) == 0;

}  // namespace prune::testing
