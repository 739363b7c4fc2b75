#pragma once

#include <string>

namespace prune {

/// A function of the optional module libprune_NAME.so, which is at ../lib/prune from the program or
/// where it was installed, and stays loaded. Throws InputError, saying that `feature` takes
/// `requirements`, if it was not built or cannot be loaded.
void* module_entry(const std::string& name, const char* symbol, const char* feature,
                   const char* requirements);

}  // namespace prune
