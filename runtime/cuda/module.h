#pragma once
// What the CUDA module gives the program. It is loaded on request, since cuBLAS alone takes a tenth
// of a second to load, and a machine may have none of NVIDIA's libraries.

#include "runtime/device.h"

namespace prune::cuda {

/// Each throws InputError where there is no such GPU, or cuDNN rejects the properties.
struct Module {
  std::unique_ptr<Device> (*make_device)(int index);
  /// A device that asks cuDNN's heuristics about a GPU that need not be there.
  std::unique_ptr<Device> (*make_predictor)(const std::string& properties_json,
                                            const std::string& name);
  /// cuDNN's JSON description of a real GPU.
  std::string (*export_properties)(int index);
  /// Makes a device from `make_device` refuse a convolution algorithm from now on.
  void (*bar_algorithm)(Device& device, const std::string& name);
};

}  // namespace prune::cuda

extern "C" const prune::cuda::Module* prune_cuda_module();
