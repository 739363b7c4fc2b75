#include "runtime/cuda/module.h"

#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/profiles.h"

const prune::cuda::Module* prune_cuda_module() {
  using namespace prune::cuda;
  static constexpr Module kModule{make_device, make_predictor, export_properties, bar_algorithm};
  return &kModule;
}
