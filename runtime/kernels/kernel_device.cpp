#include "runtime/kernels/kernel_device.h"

#include "runtime/kernels/chosen_pass.h"
#include "runtime/kernels/fusion.h"

namespace prune::kernels {

Buffer KernelDevice::copy_of(std::span<const float> values) {
  Buffer buffer = allocate(std::ssize(values));
  upload(buffer.get(), values);
  return buffer;
}

void KernelDevice::write(const View& to, std::span<const float> from) {
  View plain{nullptr, to.batch, to.shape};
  if (to.has_order_of(plain)) return upload(to.data, from);
  plain.data = workspace(4 * plain.size());
  upload(plain.data, from);
  copy(to, plain);
}

void KernelDevice::read(std::span<float> to, const View& from) {
  View plain{nullptr, from.batch, from.shape};
  if (from.has_order_of(plain)) return download(to, from.data);
  plain.data = workspace(4 * plain.size());
  copy(plain, from);
  download(to, plain.data);
}

void KernelDevice::multiply_each(int count, const MatrixView& result, const MatrixView& a,
                                 const MatrixView& b) {
  for (int i = 0; i < count; ++i) multiply(result.later(i), a.later(i), b.later(i), false);
}

void KernelDevice::copy_channels(const View& target, int to, const View& source, int from,
                                 int count) {
  if (to + count == target.shape.c) count = target.blocks() * target.lanes - to;
  const Shape copied{count, target.shape.h, target.shape.w};
  // Neighbouring threads write neighbouring floats.
  const View places =
      View::of(nullptr, target.batch, copied, target.lanes == 1 ? kChannelsFirst : kChannelsLast);
  launch(body::CopyChannels{to, from}, {places, target, source});
}

ConvolutionProblem KernelDevice::problem_of(const Node& node, const Shape& input,
                                            const Shape& output, const Execution& execution) const {
  const auto& op = *node.as<Convolution>();
  return {Direction::forward,
          execution.batch,
          input,
          output,
          op.window,
          op.groups,
          op.bias,
          false,
          usual_layout(input, execution),
          usual_layout(output, execution)};
}

void finish(KernelDevice& device, const View& y, const View& bias, bool relu,
            const FusedActivation& activation) {
  if (bias.data != nullptr) {
    device.launch(body::Shift{1, relu ? 0 : body::kNoFloor}, {y, y, bias});
  } else if (relu) {
    device.launch(body::Rectify{}, {y, y});
  }
  if (activation.kind == FusedActivation::Kind::capped_relu)
    device.launch(body::Clamp{{.low = 0, .high = activation.cap}}, {y, y});
  if (activation.kind == FusedActivation::Kind::swish)
    device.launch(body::Apply{{}, {Function::Kind::swish}}, {y, y});
  if (activation.kind == FusedActivation::Kind::hard_swish)
    device.launch(body::HardSwish{}, {y, y});
}

std::vector<Algorithm> KernelDevice::algorithms(const Graph& graph, const Node& node,
                                                const Execution& execution, Direction direction) {
  const ConvolutionProblem forward =
      problem_of(node, graph.shape(node.input()), graph.shape(node.output()), execution);
  ConvolutionProblem problem = forward;
  if (direction == Direction::forward) {
    // A layer is timed alone, where it has no other term to add to.
    if (fusions(execution).activations)
      problem = with_fusion(forward, graph, node, execution, {.activations = true});
  } else {
    problem = going_back(
        forward, in_order_of_choice(candidates(forward, execution, false), execution).front(),
        direction);
  }
  std::vector<Algorithm> found;
  for (Candidate& candidate : candidates(problem, execution, true))
    found.push_back(std::move(candidate.algorithm));
  return found;
}

}  // namespace prune::kernels
