#pragma once

#include <array>
#include <cmath>

#include "runtime/execution.h"
#include "tests/cuda/double/stream.h"

namespace prune::testing::pretend {

/// Its dimensions are in NCHW order, whatever the strides.
struct Strided {
  std::array<int64_t, 4> dims{};
  std::array<int64_t, 4> strides{};
  float* data = nullptr;
  bool halves = false;

  int64_t size() const { return dims[0] * dims[1] * dims[2] * dims[3]; }
  kernels::View values() const { return numbers(data, size(), halves); }
};

Strided read_tensor(cudnnTensorDescriptor_t tensor, const void* data);

/// An operation that follows a convolution in its graph.
struct Pointwise {
  cudnnPointwiseMode_t mode;
  Strided term{};         ///< Of a sum. Its axes of 1 are repeated.
  double cap = INFINITY;  ///< Of a ReLU.
};

/// A convolution as either of cuDNN's APIs described it.
struct Job {
  Direction direction;
  Strided x{}, w{}, y{};
  std::array<int64_t, 2> pad{}, stride{}, dilation{};
  float alpha = 1;
  float beta = 0;
  void* workspace = nullptr;
  ConvolutionCall call{};
  std::vector<Pointwise> after{};
};

/// Checks the job's memory and queues it, unless a failure is due.
cudnnStatus_t submit(cudnnHandle_t handle, const Job& job);

}  // namespace prune::testing::pretend
