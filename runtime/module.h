#pragma once

#include <filesystem>
#include <string>

namespace prune {

/// The folder above the program or library that this code is in: the build or the installation.
std::filesystem::path installation_folder();

/// A function of the optional module lib/prune/libprune_NAME.so, which stays loaded. Throws
/// InputError, saying that `feature` takes `requirements`, if it was not built or cannot be loaded.
void* module_entry(const std::string& name, const char* symbol, const char* feature,
                   const char* requirements);

}  // namespace prune
