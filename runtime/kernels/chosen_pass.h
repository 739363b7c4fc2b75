#pragma once

#include "runtime/kernels/kernel_device.h"

namespace prune::kernels {

/// The candidates that `execution` allows: the one that it names, then the device's order.
std::vector<Candidate> in_order_of_choice(std::vector<Candidate> candidates,
                                          const Execution& execution);

/// The backward problem in the layouts that `chosen` gave the forward one.
ConvolutionProblem going_back(ConvolutionProblem forward, const Candidate& chosen,
                              Direction direction);

/// The best pass that works. One that fails, when it is made or when it runs, gives way to the next
/// with a warning.
class ChosenPass {
 public:
  ChosenPass(KernelDevice& device, std::string layer, const ConvolutionProblem& problem,
             const Execution& execution, float* weight, float* bias);

  const Candidate& candidate() const { return candidates_[current_]; }
  bool finishes() const { return pass_->finishes(); }
  void load();
  void run(const ConvolutionOperands& operands);

 private:
  void prepare();
  /// Moves to the next candidate, or throws if there is none or the execution insists.
  void give_way(const Unsupported& failure);

  KernelDevice& device_;
  std::string layer_;
  Direction direction_;
  std::optional<Direction> insist_;
  float* weight_;
  float* bias_;
  std::vector<Candidate> candidates_;
  size_t current_ = 0;
  std::unique_ptr<Pass> pass_;
};

}  // namespace prune::kernels
