#pragma once
// ONNX Runtime's CPU provider. Only its header is needed to build; the library is found at run
// time. Each of these throws InputError if it cannot be had.

#include "proto/onnx/lender.h"
#include "runtime/timing/measure.h"

namespace prune {

std::string onnx_runtime_version();

/// For a layer that we cannot run ourselves. It keeps to the calling thread.
onnx::Session onnx_runtime_session(const std::string& model);

/// Loads whole models as a user would, with as many threads as we have.
onnx::Lender onnx_runtime_loader();

/// Runs a model on noise of these dimensions, with as many threads as we have.
Timed onnx_runtime_timer(const std::string& model, const std::vector<Dims>& inputs);

}  // namespace prune
