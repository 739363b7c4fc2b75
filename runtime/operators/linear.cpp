// The layers that mix channels by a weight: convolution, its transpose, and dense.

#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"
#include "runtime/kernels/chosen_pass.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class LinearKernel : public Kernel {
 public:
  using Kernel::Kernel;

 protected:
  float* weight() const { return spec_.parameters[0].data; }
  bool has_bias() const { return spec_.parameters.size() > 1; }

  View bias() const { return has_bias() ? spec_.parameters[1] : View{}; }
  void finish(const View& y) const {
    kernels::finish(spec_.device, y, bias(), spec_.relu, spec_.activation);
  }

  void sum_bias_gradient(const View& dy) const {
    if (has_bias()) launch(body::Sum<body::Scaled>{}, spec_.parameter_gradients[1], dy);
  }
};

class DenseKernel final : public LinearKernel {
 public:
  explicit DenseKernel(const KernelSpec& spec)
      : LinearKernel(spec, spec.program.execution.halves ? kHalvesLast : kChannelsFirst) {
    if (input_layout_ == kHalvesLast)
      halves_ = spec.device.allocate(filters(nullptr, kHalvesLast).floats());
  }

  void load() override {
    if (halves_)
      spec_.device.copy(filters(halves_.get(), kHalvesLast), filters(weight(), kChannelsFirst));
  }

  void forward(const Operands& operands) override {
    spec_.device.multiply(rows(operands.output), rows(operands.inputs[0]),
                          matrix(halves_ ? halves_.get() : weight()).t(), false);
    finish(operands.output);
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
    return {view.data, view.batch, static_cast<int>(view.shape.size()), false, view.halves};
  }
  MatrixView matrix(float* data) const {
    return {data, spec_.output.c, static_cast<int>(spec_.inputs[0].size()), false,
            halves_ != nullptr};
  }
  View filters(float* data, int layout) const {
    return View::of(data, spec_.output.c, spec_.inputs[0], layout);
  }

  Buffer halves_;  ///< The weight, where the input is in halves.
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

  std::string unfused() const override { return passes_[0]->candidate().algorithm.unfused; }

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
        spec_.device, spec_.node.name, problem, spec_.program.execution, weight(), bias().data);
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
    problem.activation = spec.activation;
    problem.weight_changes = learns();
    const Candidate& chosen = choose(problem).candidate();
    input_layout_ = chosen.input_layout;
    output_layout_ = chosen.output_layout;
    if (spec.input_gradient) choose(going_back(problem, chosen, Direction::backward_data));
    if (learns()) choose(going_back(problem, chosen, Direction::backward_filter));
  }

  void forward(const Operands& operands) override {
    pass(Direction::forward).run({operands.inputs[0], weight(), operands.output, bias().data});
    if (!pass(Direction::forward).finishes()) finish(operands.output);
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
    finish(o.output);
  }

  void backward(const Operands& o) override {
    const View& dy = o.output_gradient;
    if (spec_.input_gradient) pass(Direction::forward).run({dy, weight(), o.input_gradients[0]});
    if (!learns()) return;
    pass(Direction::backward_filter).run({dy, spec_.parameter_gradients[0].data, o.inputs[0]});
    sum_bias_gradient(dy);
  }
};

void check_groups(int inputs, int outputs, int groups) {
  if (outputs < 1) refuse("it needs at least one output channel");
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0)
    refuse("{} groups do not divide {} input and {} output channels", groups, inputs, outputs);
}

Signature weighted(const Shape& output, const Dims& weight, bool bias) {
  Signature signature{output, {weight}};
  if (bias) signature.parameters.push_back({output.c});
  return signature;
}

Signature convolution_signature(const Site& site) {
  const auto& op = site.as<Convolution>();
  const Shape& in = site.input();
  check_groups(in.c, op.outputs, op.groups);
  return weighted({op.outputs, window_positions(op.window.y, in.h, false),
                   window_positions(op.window.x, in.w, false)},
                  {op.outputs, in.c / op.groups, op.window.y.size, op.window.x.size}, op.bias);
}

Signature deconvolution_signature(const Site& site) {
  const auto& op = site.as<Deconvolution>();
  const Shape& in = site.input();
  check_groups(in.c, op.outputs, op.groups);
  const auto spread = [](const WindowAxis& axis, int input) {
    check_window(axis);
    return checked_extent((input - 1.0) * axis.stride + axis.span() - axis.pad - axis.end_pad());
  };
  return weighted({op.outputs, spread(op.window.y, in.h), spread(op.window.x, in.w)},
                  {in.c, op.outputs / op.groups, op.window.y.size, op.window.x.size}, op.bias);
}

Signature dense_signature(const Site& site) {
  const auto& op = site.as<Dense>();
  if (op.outputs < 1) refuse("it needs at least one output");
  return weighted({op.outputs, 1, 1}, {op.outputs, site.input().size()}, op.bias);
}

/// Where each input channel is a group, it goes with its own filters.
template <class Op>
ChannelFlow grouped_flow(const Site& site) {
  const Op& op = site.as<Op>();
  if (op.groups != site.input().c) return {.obstacle = "has groups that cannot be refitted"};
  ChannelFlow flow{.takes_more = true};
  for (int c = 0; c < op.outputs; ++c) flow.links.push_back({0, c / (op.outputs / op.groups), c});
  return flow;
}

/// Each group of filters keeps its own share of the inputs.
Tensor narrowed_groups(const Tensor& weight, int groups, const std::vector<int>& inputs,
                       const std::vector<int>& outputs) {
  Dims dims = weight.dims();
  const int64_t depth = dims[1];
  dims[0] = std::ssize(outputs);
  dims[1] = std::ssize(inputs) / groups;
  if (!weight.has_values()) return Tensor::without_values(dims);
  std::vector<float> values;
  for (int group = 0; group < groups; ++group) {
    std::vector<int> own(inputs.begin() + group * dims[1], inputs.begin() + (group + 1) * dims[1]);
    for (int& input : own) input = static_cast<int>(input % depth);
    const Tensor part =
        weight.gather(0, std::span(outputs).subspan(group * dims[0] / groups, dims[0] / groups))
            .gather(1, own);
    values.insert(values.end(), part.values().begin(), part.values().end());
  }
  return {dims, std::move(values)};
}

void narrow_bias(Node& node, const Narrowing& kept) {
  if (node.parameters.size() > 1) keep_slices(node.parameters[1].tensor, 0, kept.outputs);
}

void narrow_convolution(Node& node, const Narrowing& kept) {
  auto& op = std::get<Convolution>(node.op);
  Tensor& weight = node.parameters[0].tensor;
  if (op.groups == 1) {
    keep_slices(weight, 1, kept.inputs);
    keep_slices(weight, 0, kept.outputs);
  } else if (op.groups == kept.input.c) {
    keep_slices(weight, 0, kept.outputs);
    op.groups = static_cast<int>(kept.inputs.size());
  } else {
    weight = narrowed_groups(weight, op.groups, kept.inputs, kept.outputs);
  }
  op.outputs = static_cast<int>(kept.outputs.size());
  narrow_bias(node, kept);
}

void narrow_deconvolution(Node& node, const Narrowing& kept) {
  auto& op = std::get<Deconvolution>(node.op);
  keep_slices(node.parameters[0].tensor, 0, kept.inputs);
  if (op.groups == 1) {
    keep_slices(node.parameters[0].tensor, 1, kept.outputs);
  } else if (op.groups == kept.input.c) {
    op.groups = static_cast<int>(kept.inputs.size());
  }
  op.outputs = static_cast<int>(kept.outputs.size());
  narrow_bias(node, kept);
}

void narrow_dense(Node& node, const Narrowing& kept) {
  keep_slices(node.parameters[0].tensor, 1,
              with_taps(kept.inputs, static_cast<int>(kept.input.area())));
  std::get<Dense>(node.op).outputs = static_cast<int>(kept.outputs.size());
  narrow_by_channel(node, kept);
}

}  // namespace

constinit const Definition Convolution::kDefinition{
    .name = [](const Operator& op) -> std::string {
      return std::get<Convolution>(op).per_token ? "MatMul" : "Convolution";
    },
    .signature = convolution_signature,
    .macs =
        [](const Site& site) {
          const auto& op = site.as<Convolution>();
          return element_count({site.output.size(), site.input().c / op.groups, op.window.taps()});
        },
    .flow = grouped_flow<Convolution>,
    .narrow = narrow_convolution,
    .kernel = make<ConvolutionKernel>,
    .takes_halves = true,
};

constinit const Definition Deconvolution::kDefinition{
    .name = named<"Deconvolution">,
    .signature = deconvolution_signature,
    .macs =
        [](const Site& site) {
          const auto& op = site.as<Deconvolution>();
          return element_count({site.input().size(), op.outputs / op.groups, op.window.taps()});
        },
    .flow = grouped_flow<Deconvolution>,
    .narrow = narrow_deconvolution,
    .kernel = make<DeconvolutionKernel>,
    .takes_halves = true,
};

constinit const Definition Dense::kDefinition{
    .name = named<"InnerProduct">,
    .signature = dense_signature,
    .macs = [](const Site& site) { return site.input().size() * site.output.c; },
    .narrow = narrow_dense,
    .kernel = make<DenseKernel>,
    .takes_halves = true,
};

}  // namespace prune
