#pragma once
// A pretend GPU in host memory, behind NVIDIA's own function names. It checks each call when it is
// made, and does the work only when the stream is waited for. Its times mean nothing.

#include <cudnn.h>

#include <cstdint>
#include <deque>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

namespace prune::testing::pretend {

/// Thrown from a call that a real GPU would reject, or that might silently go wrong on one.
class Misuse : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

struct ConvolutionCall {
  bool tensor_cores;  ///< Whether the caller allowed them.
  bool half;          ///< Whether it allowed conversion to half.
  int64_t workspace_bytes;
  int fused_operations = 0;
};

/// What a test sets, and what it reads back.
struct Machine {
  std::string properties{};  ///< cuDNN's JSON, which stands in for a handle in the graph API.
  bool memory_pool = true;
  int driver_version = CUDART_VERSION;
  int gpus = 1;
  int64_t largest_allocation = std::numeric_limits<int64_t>::max();
  std::deque<cudnnStatus_t> convolution_failures{};  ///< One for each of the next convolutions.
  bool spoilt = false;        ///< As after a fault in a kernel: every wait fails.
  std::deque<float> times{};  ///< The next timings' milliseconds. After them, each is 1.
  int wrong_results = 0;      ///< How many of the next convolutions go wrong, and do not say so.

  bool wrong_hard_swish = false;  ///< Whether that kernel of ours only copies.

  std::vector<ConvolutionCall> convolutions{};
  int allocations = 0;
  int launches = 0;
  int compilations = 0;  ///< Plans of engines that compile at run time.
  int64_t bytes_to_host = 0;
  int graph_launches = 0;
  int variant_packs = 0;
  int reductions = 0;  ///< Softmaxes and poolings in cuDNN.
};

Machine& machine();
int live_allocations();

}  // namespace prune::testing::pretend
