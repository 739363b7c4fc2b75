#include "runtime/cuda/method.h"

namespace prune::cuda {
namespace {

class MethodPass final : public kernels::Pass {
 public:
  MethodPass(kernels::KernelDevice& device, const kernels::ConvolutionProblem& problem,
             Method method)
      : device_(device), problem_(problem), method_(std::move(method)) {
    if (!reordered().has_order_of(problem.filters(nullptr)))
      reordered_ = device.allocate(reordered().size());
  }

  void load(float* weight) override {
    if (reordered_) device_.copy(reordered(), problem_.filters(weight));
  }

  void run(const kernels::ConvolutionOperands& operands) override {
    method_.call({operands.x.data, reordered_ ? reordered_.get() : operands.weight, operands.y.data,
                  device_.workspace(method_.algorithm.workspace_bytes)});
    if (reordered_ && problem_.direction == Direction::backward_filter)
      device_.copy(problem_.filters(operands.weight), reordered());
  }

 private:
  kernels::View reordered() const {
    return problem_.filters(reordered_.get(), problem_.input_layout);
  }

  kernels::KernelDevice& device_;
  kernels::ConvolutionProblem problem_;
  Method method_;
  kernels::Buffer reordered_;  ///< Empty where the weight's own order serves.
};

}  // namespace

kernels::Candidate candidate_of(kernels::KernelDevice& device,
                                const kernels::ConvolutionProblem& problem, const Method& method) {
  kernels::Candidate candidate{method.algorithm, problem.input_layout, problem.output_layout};
  if (method.call) {
    candidate.make = [&device, problem, method] {
      return std::make_unique<MethodPass>(device, problem, method);
    };
  }
  return candidate;
}

}  // namespace prune::cuda
