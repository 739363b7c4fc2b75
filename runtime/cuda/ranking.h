#pragma once
// What cuDNN's heuristics offer for one operation graph.

#include "runtime/cuda/descriptor.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/method.h"

namespace prune::cuda {

constexpr std::string_view kEnginePrefix = "engine_";

/// The GPU that is asked about: one that is here, or else one that is known by its properties.
struct Asked {
  const Gpu* gpu = nullptr;
  const Descriptor* properties = nullptr;
};

/// Configurations of engines: those of heuristic mode A in its order, then the fallbacks. Those
/// that are less precise than `math` allows are left out.
class Ranking {
 public:
  struct Entry {
    Descriptor configuration;
    Algorithm algorithm;  ///< Without what only a plan tells.
    bool compiles;        ///< Whether planning it compiles a kernel, which takes about a second.
  };

  Ranking(Asked asked, const kernels::ConvolutionProblem& problem, Fusion fusion, Math math);

  const std::vector<Entry>& entries() const { return entries_; }
  /// Why there are none, if there are none.
  const std::string& failure() const { return failure_; }
  /// If cuDNN refuses, the algorithm has its reason.
  Method plan(const Entry& entry) const;

 private:
  void add(const Descriptor& graph, cudnnBackendHeurMode_t mode, Math math);

  Asked asked_;
  kernels::ConvolutionProblem problem_;
  Fusion fusion_;
  std::vector<Entry> entries_;
  std::string failure_ = "cuDNN offers no engine";
};

}  // namespace prune::cuda
