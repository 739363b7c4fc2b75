#include "runtime/module.h"

#include <dlfcn.h>

#include <filesystem>

#include "runtime/error.h"

namespace prune {

void* module_entry(const std::string& name, const char* symbol, const char* feature,
                   const char* requirements) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::path& prefix :
       {fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path(),
        fs::path(PRUNE_INSTALL_PREFIX)}) {
    const fs::path file = prefix / "lib/prune" / ("libprune_" + name + ".so");
    if (!fs::exists(file, ignored)) continue;
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, symbol) : nullptr;
    if (entry == nullptr)
      refuse("{} support needs {} on the library path: {}", feature, requirements, dlerror());
    return entry;
  }
  refuse("this prune was built without {}: install {}, and build it again", feature, requirements);
}

}  // namespace prune
