#include "runtime/cuda/loader.h"

#include <dlfcn.h>

#include <filesystem>

#include "runtime/error.h"

namespace prune::cuda {

const Module& load_module() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::path& prefix :
       {fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path(),
        fs::path(PRUNE_INSTALL_PREFIX)}) {
    const fs::path file = prefix / "lib/prune/libprune_cuda.so";
    if (!fs::exists(file, ignored)) continue;
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "prune_cuda_module") : nullptr;
    if (entry == nullptr)
      refuse("CUDA support needs cuDNN 9 and cuBLAS on the library path: {}", dlerror());
    return *reinterpret_cast<decltype(&prune_cuda_module)>(entry)();
  }
  refuse(
      "this prune was built without CUDA: install the CUDA toolkit and cuDNN 9, and build it "
      "again");
}

}  // namespace prune::cuda
