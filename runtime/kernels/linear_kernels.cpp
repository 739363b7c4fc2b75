// The layers that mix channels by a weight.

#include "runtime/kernels/chosen_pass.h"
#include "runtime/kernels/kernel.h"

namespace prune::kernels {
namespace {

class LinearKernel : public Kernel {
 public:
  using Kernel::Kernel;

 protected:
  float* weight() const { return spec_.parameters[0].data; }
  bool has_bias() const { return spec_.parameters.size() > 1; }

  void add_bias_and_rectify(const View& y) const {
    if (has_bias()) return launch(body::Shift{1, floor()}, y, y, spec_.parameters[1]);
    if (spec_.relu) launch(body::Rectify{}, y, y);
  }

  void sum_bias_gradient(const View& dy) const {
    if (has_bias()) launch(body::Sum<body::Scaled>{}, spec_.parameter_gradients[1], dy);
  }
};

class DenseKernel final : public LinearKernel {
 public:
  explicit DenseKernel(const KernelSpec& spec) : LinearKernel(spec, kChannelsFirst) {}

  void forward(const Operands& operands) override {
    spec_.device.multiply(rows(operands.output), rows(operands.inputs[0]), matrix(weight()).t(),
                          false);
    add_bias_and_rectify(operands.output);
  }

  void backward(const Operands& operands) override {
    const MatrixView dy = rows(operands.output_gradient);
    if (spec_.input_gradient)
      spec_.device.multiply(rows(operands.input_gradients[0]), dy, matrix(weight()), false);
    if (!learns()) return;
    spec_.device.multiply(matrix(spec_.parameter_gradients[0].data), dy.t(),
                          rows(operands.inputs[0]), false);
    sum_bias_gradient(operands.output_gradient);
  }

 private:
  static MatrixView rows(const View& view) {
    return {view.data, view.batch, static_cast<int>(view.shape.size())};
  }
  MatrixView matrix(float* data) const {
    return {data, spec_.output.c, static_cast<int>(spec_.inputs[0].size())};
  }
};

/// What a convolution and its transpose share: a pass for each direction that they need.
class PassKernel : public LinearKernel {
 public:
  using LinearKernel::LinearKernel;

  int64_t workspace_bytes() const override {
    int64_t bytes = 0;
    for (const auto& chosen : passes_) {
      if (chosen) bytes = std::max(bytes, chosen->candidate().algorithm.workspace_bytes);
    }
    return bytes;
  }

  std::string algorithm(Direction direction) const override {
    const auto& chosen = passes_[static_cast<int>(direction)];
    return chosen ? chosen->candidate().algorithm.name : "";
  }

  void load() override {
    // Choosing a pass loads it.
    if (!std::exchange(loaded_before_, true)) return;
    for (auto& chosen : passes_) {
      if (chosen) chosen->load();
    }
  }

 protected:
  ChosenPass& choose(const ConvolutionProblem& problem) {
    return passes_[static_cast<int>(problem.direction)].emplace(
        spec_.device, spec_.node.name, problem, spec_.program.execution, weight());
  }
  ChosenPass& pass(Direction direction) { return *passes_[static_cast<int>(direction)]; }

 private:
  std::array<std::optional<ChosenPass>, kDirections.size()> passes_;
  bool loaded_before_ = false;
};

class ConvolutionKernel final : public PassKernel {
 public:
  explicit ConvolutionKernel(const KernelSpec& spec) : PassKernel(spec) {
    ConvolutionProblem problem =
        spec.device.problem_of(spec.node, spec.inputs[0], spec.output, spec.program.execution);
    problem.relu = spec.relu;
    problem.adds = spec.adds;
    problem.weight_changes = learns();
    const Candidate& chosen = choose(problem).candidate();
    input_layout_ = chosen.input_layout;
    output_layout_ = chosen.output_layout;
    if (spec.input_gradient) choose(going_back(problem, chosen, Direction::backward_data));
    if (learns()) choose(going_back(problem, chosen, Direction::backward_filter));
  }

  void forward(const Operands& operands) override {
    pass(Direction::forward)
        .run({operands.inputs[0], weight(), operands.output,
              has_bias() ? spec_.parameters[1].data : nullptr});
    if (!pass(Direction::forward).finishes()) add_bias_and_rectify(operands.output);
  }

  void backward(const Operands& operands) override {
    const View& dy = operands.output_gradient;
    if (spec_.input_gradient)
      pass(Direction::backward_data).run({operands.input_gradients[0], weight(), dy});
    if (!learns()) return;
    pass(Direction::backward_filter)
        .run({operands.inputs[0], spec_.parameter_gradients[0].data, dy});
    sum_bias_gradient(dy);
  }
};

/// Runs the convolution from its output to its input backward, and the reverse.
class DeconvolutionKernel final : public PassKernel {
 public:
  explicit DeconvolutionKernel(const KernelSpec& spec) : PassKernel(spec) {
    const auto& op = *spec.node.as<Deconvolution>();
    const Node reverse{
        spec.node.name, Convolution{spec.inputs[0].c, op.window, op.groups, false}, {}, {}};
    ConvolutionProblem problem =
        spec.device.problem_of(reverse, spec.output, spec.inputs[0], spec.program.execution);
    problem.weight_changes = learns();
    const Candidate& chosen = choose(problem).candidate();
    input_layout_ = chosen.output_layout;
    output_layout_ = chosen.input_layout;
    choose(going_back(problem, chosen, Direction::backward_data));
    if (learns()) choose(going_back(problem, chosen, Direction::backward_filter));
  }

  std::string algorithm(Direction) const override { return {}; }

  void forward(const Operands& o) override {
    pass(Direction::backward_data).run({o.output, weight(), o.inputs[0]});
    add_bias_and_rectify(o.output);
  }

  void backward(const Operands& o) override {
    const View& dy = o.output_gradient;
    if (spec_.input_gradient) pass(Direction::forward).run({dy, weight(), o.input_gradients[0]});
    if (!learns()) return;
    pass(Direction::backward_filter).run({dy, spec_.parameter_gradients[0].data, o.inputs[0]});
    sum_bias_gradient(dy);
  }
};

}  // namespace

KernelPtr make_dense(const KernelSpec& spec) { return std::make_unique<DenseKernel>(spec); }
KernelPtr make_deconvolution(const KernelSpec& spec) {
  return std::make_unique<DeconvolutionKernel>(spec);
}

KernelPtr make_convolution(const KernelSpec& spec) {
  return std::make_unique<ConvolutionKernel>(spec);
}

}  // namespace prune::kernels
