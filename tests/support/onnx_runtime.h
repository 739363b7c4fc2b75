#pragma once

#include <gmock/gmock.h>

#include "proto/files.h"
#include "runtime/graph/tensor.h"

namespace prune::testing {

/// The Python environment with onnx and onnxruntime that scripts/test makes. Empty without it.
Path onnx_environment();

/// Each model's first output for these images, in ONNX Runtime, once ONNX's checker has passed it.
std::vector<Tensor> answers_in_onnx_runtime(const std::vector<std::string>& models,
                                            const Tensor& images);

}  // namespace prune::testing

#define REQUIRE_ONNX_RUNTIME()                      \
  if (::prune::testing::onnx_environment().empty()) \
  GTEST_SKIP() << "run it through scripts/test, which installs ONNX Runtime"
