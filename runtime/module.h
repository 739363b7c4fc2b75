#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace prune {

/// The folder above the program or library that this code is in: the build or the installation.
std::filesystem::path installation_folder();

/// In order, for a shell pattern.
std::vector<std::string> files_matching(const std::string& pattern);
/// The same among the packages beside ours, where pip has installed us.
std::vector<std::string> files_in_sibling_packages(const std::string& pattern);

/// A function of the optional module lib/prune/libprune_NAME.so, which stays loaded. Throws
/// InputError, saying that `feature` takes `requirements`, if it was not built or cannot be loaded.
void* module_entry(const std::string& name, const char* symbol, const char* feature,
                   const char* requirements);

}  // namespace prune
