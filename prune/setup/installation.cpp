#include "prune/setup/installation.h"

#include "prune/prune.h"
#include "runtime/error.h"
#include "runtime/module.h"

namespace prune {
namespace {

Path shipped_file(const Path& relative) { return installation_folder() / "share/prune" / relative; }

}  // namespace

Path locate_named(const Path& name, const Path& folder, const char* extension, const char* what) {
  if (name.has_parent_path()) return name;
  for (const Path& place : {name, Path(name) += extension, shipped_file(folder / name),
                            shipped_file(folder / name += extension)}) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(place, ignored)) return place;
  }
  refuse("{}: no such {} in the working folder or in {}", name.string(), what,
         shipped_file(folder).string());
}

std::string version() { return PRUNE_VERSION; }

}  // namespace prune
