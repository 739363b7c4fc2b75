#pragma once

#include "proto/onnx/lender.h"

namespace prune {

/// Loads whole models into OpenVINO's CPU plugin, with their symbolic axes open and in full
/// precision. Throws InputError if it cannot be had.
onnx::Lender openvino_loader();

}  // namespace prune
