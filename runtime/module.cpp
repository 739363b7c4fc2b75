#include "runtime/module.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <filesystem>
#include <fstream>

#include "runtime/error.h"

namespace prune {

std::filesystem::path installation_folder() {
  static const int kHere = 0;
  Dl_info info{};
  link_map* object = nullptr;
  const bool in_library =
      dladdr1(&kHere, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 &&
      object->l_name[0] != 0;
  std::error_code ignored;
  return std::filesystem::canonical(in_library ? object->l_name : "/proc/self/exe", ignored)
      .parent_path()
      .parent_path();
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> files;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    files.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return files;
}

std::vector<std::string> files_in_sibling_packages(const std::string& pattern) {
  const std::filesystem::path ours = installation_folder();
  std::error_code ignored;
  if (!exists(ours / "__init__.py", ignored)) return {};
  return files_matching(ours.parent_path() / pattern);
}

void* module_entry(const std::string& name, const char* symbol, const char* feature,
                   const char* requirements) {
  const std::filesystem::path file =
      installation_folder() / "lib/prune" / ("libprune_" + name + ".so");
  std::error_code ignored;
  if (!exists(file, ignored))
    refuse("this prune was built without {}: install {}, and build it again", feature,
           requirements);
  // A wheel may link only to what it carries, so there the module lists NVIDIA's libraries instead.
  std::ifstream needs(std::filesystem::path(file).replace_extension(".needs"));
  for (std::string needed; needs >> needed;) {
    const std::vector<std::string> installed = files_in_sibling_packages("nvidia/*/lib/" + needed);
    if (dlopen((installed.empty() ? needed : installed.front()).c_str(), RTLD_NOW | RTLD_GLOBAL) ==
        nullptr)
      refuse("{} support needs {} on the library path, or 'pip install prune-toolkit[cuda]': {}",
             feature, requirements, dlerror());
  }
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (entry == nullptr)
    refuse("{} support needs {} on the library path: {}", feature, requirements, dlerror());
  return entry;
}

}  // namespace prune
