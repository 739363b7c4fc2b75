#pragma once

#include <map>
#include <set>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

/// Whether a program runs as models are deployed, with fused engines. Otherwise it runs as in
/// Caffe.
inline bool is_deployed(const Execution& execution) {
  return execution.halves || !execution.repeatable;
}

/// The ways in which one GPU can run convolutions. cuDNN is asked each question once.
class Catalogue {
 public:
  Catalogue(kernels::KernelDevice& device, const Gpu& gpu) : device_(device), gpu_(gpu) {}

  /// As KernelDevice::candidates.
  std::vector<kernels::Candidate> candidates(const kernels::ConvolutionProblem& problem,
                                             const Execution& execution, bool everything);

  void bar(const std::string& algorithm) { barred_.insert(algorithm); }

 private:
  struct Answers {
    std::optional<std::vector<Method>> named;
    std::optional<std::vector<Method>> engines;
    std::map<std::pair<int64_t, bool>, std::optional<Method>>
        measured;  ///< By limit, and by CUDA graph.
  };

  std::optional<Method> measured(const kernels::ConvolutionProblem& problem,
                                 const Execution& execution, Answers& known);

  kernels::KernelDevice& device_;
  const Gpu& gpu_;
  std::set<std::string> barred_;
  std::map<std::tuple<std::vector<int>, Math, bool>, Answers> answers_;
};

}  // namespace prune::cuda
