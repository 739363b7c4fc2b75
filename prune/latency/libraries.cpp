#include "prune/latency/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "runtime/error.h"
#include "runtime/module.h"

namespace prune {
namespace {

/// Those beside our own Python package, the system's, and then those of Python environments, the
/// active ones first.
std::vector<std::string> likely_files(const Library& library) {
  if (const char* named = std::getenv(library.variable)) return {named};
  const std::string name = fmt::format("{}.so", library.stem);
  std::vector<std::string> files =
      files_in_sibling_packages(fmt::format("{}/{}/{}*", library.package, library.folder, name));
  files.insert(files.end(), {name, name + ".1"});
  std::vector<std::string> prefixes;
  for (const auto& [variable, below] :
       {std::pair{"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""}, {"HOME", "/.local"}}) {
    if (const char* value = std::getenv(variable)) prefixes.push_back(std::string(value) + below);
  }
  prefixes.insert(prefixes.end(), {"/usr/local", "/usr"});
  for (const std::string& prefix : prefixes) {
    for (const std::string& folder :
         {std::string("lib"),
          fmt::format("lib/python3*/*-packages/{}/{}", library.package, library.folder)}) {
      if (const auto found = files_matching(fmt::format("{}/{}/{}*", prefix, folder, name));
          !found.empty())
        files.push_back(found.front());
    }
  }
  return files;
}

}  // namespace

void* open_library(const Library& library) {
  std::string cause;
  for (const std::string& file : likely_files(library)) {
    void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    // In a namespace of its own, it may have a newer C++ library than ours.
    if (handle == nullptr) handle = dlmopen(LM_ID_NEWLM, file.c_str(), RTLD_NOW);
    if (handle != nullptr) return handle;
    cause = dlerror();
  }
  refuse(
      "{} was not found: 'pip install {}' in the active environment, or set {} to its {}.so ({})",
      library.title, library.package, library.variable, library.stem, cause);
}

}  // namespace prune
