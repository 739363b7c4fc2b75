#pragma once

#include <map>
#include <vector>

#include "runtime/cpu/winograd.h"
#include "runtime/engine/backend.h"

namespace prune::cpu {

/// Orders the CPU's convolution algorithms: by a fixed rule where a run must be repeatable, and
/// otherwise by measuring each problem once.
class AlgorithmChoice {
 public:
  explicit AlgorithmChoice(engine::Backend& backend) : backend_(backend) {}

  std::vector<engine::Candidate> ordered(const engine::ConvolutionProblem& problem,
                                         const Execution& execution);

 private:
  /// Among the first `count`.
  size_t fastest(const engine::ConvolutionProblem& problem,
                 const std::vector<RatedCandidate>& rated, size_t count) const;

  engine::Backend& backend_;
  std::map<std::vector<int>, size_t> measured_;
};

}  // namespace prune::cpu
