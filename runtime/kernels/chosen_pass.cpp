#include "runtime/kernels/chosen_pass.h"

#include <fmt/core.h>

#include <algorithm>

namespace prune::kernels {

std::vector<Candidate> in_order_of_choice(std::vector<Candidate> candidates,
                                          const Execution& execution) {
  std::erase_if(candidates, [&](const Candidate& c) { return !execution.allows(c.algorithm); });
  std::stable_partition(candidates.begin(), candidates.end(), [&](const Candidate& c) {
    return c.algorithm.name == execution.algorithm;
  });
  return candidates;
}

ConvolutionProblem going_back(ConvolutionProblem forward, const Candidate& chosen,
                              Direction direction) {
  forward.direction = direction;
  forward.bias = forward.relu = forward.adds = false;
  forward.activation = {};
  forward.input_layout = chosen.input_layout;
  forward.output_layout = chosen.output_layout;
  return forward;
}

ChosenPass::ChosenPass(KernelDevice& device, std::string layer, const ConvolutionProblem& problem,
                       const Execution& execution, float* weight, float* bias)
    : device_(device),
      layer_(std::move(layer)),
      direction_(problem.direction),
      insist_(execution.insist),
      weight_(weight),
      bias_(problem.bias ? bias : nullptr),
      candidates_(in_order_of_choice(device.candidates(problem, execution, false), execution)) {
  if (insist_ == direction_ && candidate().algorithm.name != execution.algorithm)
    throw Unsupported("it cannot run this layer");
  prepare();
}

void ChosenPass::load() {
  if (direction_ != Direction::backward_filter) pass_->load(weight_);
  if (bias_ != nullptr) pass_->load_bias(bias_);
}

void ChosenPass::prepare() {
  while (!pass_) {
    try {
      device_.workspace(candidate().algorithm.workspace_bytes);
      pass_ = candidate().make();
      load();
    } catch (const Unsupported& failure) {
      give_way(failure);
    }
  }
}

void ChosenPass::run(const ConvolutionOperands& operands) {
  while (true) {
    try {
      return pass_->run(operands);
    } catch (const Unsupported& failure) {
      give_way(failure);
    }
    prepare();
    const Candidate& next = candidate();
    if (View::of(nullptr, 1, operands.x.shape, next.input_layout).lanes != operands.x.lanes ||
        View::of(nullptr, 1, operands.y.shape, next.output_layout).lanes != operands.y.lanes) {
      throw std::runtime_error(
          fmt::format("layer '{}': no other algorithm has its layout", layer_));
    }
  }
}

void ChosenPass::give_way(const Unsupported& failure) {
  if (insist_ == direction_) throw Unsupported(failure.what());
  const std::string what =
      fmt::format("layer '{}': {} under {} failed: {}", layer_, name_of(direction_),
                  candidate().algorithm.name, failure.what());
  if (current_ + 1 == candidates_.size()) throw Unsupported(what);
  pass_.reset();
  ++current_;
  if (!insist_) device_.warn(what + "; trying " + candidate().algorithm.name);
}

}  // namespace prune::kernels
