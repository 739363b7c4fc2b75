#pragma once

#include "runtime/cuda/module.h"
#include "runtime/module.h"

namespace prune::cuda {

/// Throws InputError if it was not built, or if NVIDIA's libraries are missing.
inline const Module& load_module() {
  return *reinterpret_cast<decltype(&prune_cuda_module)>(module_entry(
      "cuda", "prune_cuda_module", "CUDA", "the CUDA toolkit's libraries and cuDNN 9"))();
}

}  // namespace prune::cuda
