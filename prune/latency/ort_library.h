#pragma once
// ONNX Runtime. Only its header is needed to build; the library is found at run
// time. Each of these throws InputError if it cannot be had.

#include "proto/onnx/lender.h"
#include "prune/recipe.h"
#include "runtime/timing/measure.h"

namespace prune {

struct OrtProvider {
  Provider kind = Provider::cpu;
  bool halves = false;  ///< Whether TensorRT may compute in them.
  /// Whether the CPU's takes slower int8 kernels, whose sums overflow on no processor.
  bool sums_exactly = false;

  bool is_gpu() const { return kind != Provider::cpu; }
};

std::string onnx_runtime_version();

/// The name of the GPU that the provider runs on, once it has run a model there.
std::string gpu_behind(const OrtProvider& provider);

/// Whether the provider leaves none of the model's nodes to the processor.
bool takes_every_node(const OrtProvider& provider, const std::string& model);

/// For a layer that we cannot run ourselves. It keeps to the calling thread.
onnx::Session onnx_runtime_session(const std::string& model);

/// Loads whole models as a user would, with as many threads as we have.
onnx::Lender onnx_runtime_loader(const OrtProvider& provider = {});

/// Runs a model on noise of these dimensions, with as many threads as we have. On a GPU, the inputs
/// and outputs stay there, and any engine is built before the first run that is timed.
Timed onnx_runtime_timer(const std::string& model, const std::vector<Dims>& inputs,
                         const OrtProvider& provider);

}  // namespace prune
