#include "prune/latency/libraries.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <vector>

#include "runtime/error.h"

namespace prune {
namespace {

/// The system's, then those of Python environments, the active ones first.
std::vector<std::string> likely_files(const Library& library) {
  if (const char* named = std::getenv(library.variable)) return {named};
  const std::string name = fmt::format("{}.so", library.stem);
  std::vector<std::string> files{name, name + ".1"};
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
      glob_t found{};
      if (glob(fmt::format("{}/{}/{}*", prefix, folder, name).c_str(), 0, nullptr, &found) == 0)
        files.emplace_back(found.gl_pathv[0]);
      globfree(&found);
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
