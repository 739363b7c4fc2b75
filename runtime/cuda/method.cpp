#include "runtime/cuda/method.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace prune::cuda {
namespace {

using kernels::View;

class MethodPass final : public kernels::Pass {
 public:
  MethodPass(kernels::KernelDevice& device, const kernels::ConvolutionProblem& problem,
             Method method)
      : device_(device), problem_(problem), method_(std::move(method)) {
    if (!reordered().has_order_of(problem.filters(nullptr)))
      reordered_ = device.allocate(reordered().floats());
    // cuDNN's fused engines always add one, so a layer without one gets zeros.
    if (method_.fusion != Fusion::none) bias_ = device.allocate(problem.output.c);
  }

  void load(float* weight) override {
    if (reordered_) device_.copy(reordered(), problem_.filters(weight));
  }

  void load_bias(float* bias) override {
    const View given = View::vector(bias, problem_.output.c);
    if (bias_) device_.copy(View::of(bias_.get(), 1, given.shape, problem_.input_layout), given);
  }

  bool finishes() const override { return true; }

  void run(const kernels::ConvolutionOperands& operands) override {
    const View& y = operands.y;
    const bool is_bare = method_.fusion == Fusion::none;
    // With no fused sum, the product waits after cuDNN's own part of the workspace.
    const bool waits = is_bare && problem_.adds;
    const int64_t needed = method_.algorithm.workspace_bytes;
    const int64_t offset = (needed + 255) / 256 * 256;
    float* workspace = device_.workspace(waits ? offset + y.bytes() : needed);
    View product = y;
    if (waits) product.data = workspace + offset / 4;
    method_.call({operands.x.data, reordered_ ? reordered_.get() : operands.weight, product.data,
                  workspace, bias_.get()});
    if (reordered_ && problem_.direction == Direction::backward_filter)
      device_.copy(problem_.filters(operands.weight), reordered());
    if (waits) device_.launch(kernels::body::Combine{}, {y, y, product});
    if (method_.fusion != Fusion::all) {
      kernels::finish(device_, y, is_bare ? View::vector(operands.bias, y.shape.c) : View{},
                      problem_.relu, problem_.activation);
    }
  }

 private:
  View reordered() const { return problem_.filters(reordered_.get(), problem_.input_layout); }

  kernels::KernelDevice& device_;
  kernels::ConvolutionProblem problem_;
  Method method_;
  kernels::Buffer reordered_;  ///< Empty where the weight's own order serves.
  kernels::Buffer bias_;
};

}  // namespace

std::string left_by(Fusion fusion, const kernels::ConvolutionProblem& problem) {
  std::vector<const char*> left;
  if (fusion == Fusion::none && problem.adds) left.push_back("sum");
  if (fusion == Fusion::none && problem.bias) left.push_back("bias");
  if (fusion != Fusion::all && problem.activates()) left.push_back("activation");
  return fmt::format("{}", fmt::join(left, ", "));
}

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
