#include "runtime/module.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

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

void* module_entry(const std::string& name, const char* symbol, const char* feature,
                   const char* requirements) {
  const std::filesystem::path file =
      installation_folder() / "lib/prune" / ("libprune_" + name + ".so");
  std::error_code ignored;
  if (!exists(file, ignored))
    refuse("this prune was built without {}: install {}, and build it again", feature,
           requirements);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (entry == nullptr)
    refuse("{} support needs {} on the library path: {}", feature, requirements, dlerror());
  return entry;
}

}  // namespace prune
