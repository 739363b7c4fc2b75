#pragma once

#include <string>

namespace prune {

/// Another runtime's shared library, which a user installs with pip, conda or the system's
/// packages.
struct Library {
  const char* title;
  const char* stem;      ///< Of its file.
  const char* package;   ///< For pip.
  const char* folder;    ///< Within that package.
  const char* variable;  ///< Of the environment, which may name the file.
};

/// Its handle for dlsym. It stays loaded. Throws InputError, saying how to install it.
void* open_library(const Library& library);

}  // namespace prune
