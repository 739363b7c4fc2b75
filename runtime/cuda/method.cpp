#include "runtime/cuda/method.h"

namespace prune::cuda {
namespace {

class MethodPass final : public engine::Pass {
 public:
  MethodPass(engine::Backend& backend, const engine::ConvolutionProblem& problem, Method method)
      : backend_(backend), problem_(problem), method_(std::move(method)) {
    if (!reordered().has_order_of(problem.filters(nullptr)))
      reordered_ = backend.allocate(reordered().size());
  }

  void load(float* weight) override {
    if (reordered_) backend_.copy(reordered(), problem_.filters(weight));
  }

  void run(const engine::ConvolutionOperands& operands) override {
    method_.call({operands.x.data, reordered_ ? reordered_.get() : operands.weight, operands.y.data,
                  backend_.workspace(method_.algorithm.workspace_bytes)});
    if (reordered_ && problem_.direction == Direction::backward_filter)
      backend_.copy(problem_.filters(operands.weight), reordered());
  }

 private:
  engine::View reordered() const {
    return problem_.filters(reordered_.get(), problem_.input_layout);
  }

  engine::Backend& backend_;
  engine::ConvolutionProblem problem_;
  Method method_;
  engine::Buffer reordered_;  ///< Empty where the weight's own order serves.
};

}  // namespace

engine::Candidate candidate_of(engine::Backend& backend, const engine::ConvolutionProblem& problem,
                               const Method& method) {
  engine::Candidate candidate{method.algorithm, problem.input_layout, problem.output_layout};
  if (method.call) {
    candidate.make = [&backend, problem, method] {
      return std::make_unique<MethodPass>(backend, problem, method);
    };
  }
  return candidate;
}

}  // namespace prune::cuda
