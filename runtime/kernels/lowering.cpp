#include "runtime/kernels/lowering.h"

#include <algorithm>

#include "runtime/graph/definition.h"

namespace prune::kernels {

Lowering::Lowering(KernelDevice& device, const Graph& graph, const ProgramSpec& spec,
                   const DropoutKey& dropout)
    : device_(device),
      graph_(graph),
      spec_(spec),
      dropout_(dropout),
      layers_(graph.nodes.size()),
      steps_(device, spec.execution.batch),
      values_(graph.values.size()),
      gradients_(graph.values.size()),
      needs_gradient_(graph.values.size()) {
  if (spec.execution.halves && (spec.training || !spec.gradients.from.empty()))
    throw std::logic_error("a program in halves only goes forward");
  for (const ValueId value : spec.gradients.to) needs_gradient_[value] = true;
  const std::vector<ScheduledNode> schedule =
      schedule_with_fusion(graph, spec, device.fusions(spec.execution));
  for (const ScheduledNode& scheduled : schedule) add_forward(scheduled);
  for (const ValueId input : spec.inputs)
    steps_.keep_always(value_in(input, values_[input].empty() ? kChannelsFirst : layout_of(input)));
  for (const ValueId output : spec.outputs) steps_.keep(values_[output].front());
  forward_steps_ = steps_.size();

  for (const ValueId value : spec.gradients.from) {
    require(contains(spec.outputs, value), value);
    steps_.keep_always(seeds_[value] = steps_.add_slot(graph.shape(value), layout_of(value)));
    add_gradient(value, seeds_[value]);
  }
  std::for_each(schedule.rbegin(), schedule.rend(),
                [&](const ScheduledNode& scheduled) { add_backward(scheduled); });
  for (const ValueId value : spec.gradients.to) {
    // One that no seed depends on stays zero.
    if (gradients_[value].empty())
      steps_.keep_always(
          gradients_[value].emplace_back(steps_.add_slot(graph.shape(value), kChannelsFirst)));
    steps_.keep(gradients_[value].front());
  }
  steps_.allocate();
}

void Lowering::add_parameters(const Node& node, Layer& layer) {
  const bool learns = spec_.gradients.parameters && node.learns();
  for (const Parameter& parameter : node.parameters) {
    const Tensor& tensor = parameter.tensor;
    buffers_.push_back(spec_.training || spec_.gradients.parameters
                           ? device_.copy_of(tensor.values())
                           : device_.constant(tensor));
    layer.parameters.push_back(View::vector(buffers_.back().get(), tensor.size()));
    if (!learns) continue;
    buffers_.push_back(device_.allocate(tensor.size()));
    layer.parameter_gradients.push_back(View::vector(buffers_.back().get(), tensor.size()));
  }
}

const Node& Lowering::node_at(int index) const {
  return layers_[index].stand_in ? *layers_[index].stand_in : graph_.nodes[index];
}

void Lowering::add_forward(const ScheduledNode& scheduled) {
  Layer& layer = layers_[scheduled.index];
  if (scheduled.function) {
    const Node& first = graph_.nodes[scheduled.index];
    layer.stand_in = {first.name, scheduled.function->op, {first.input()}, {scheduled.result}};
    for (const int index : scheduled.function->nodes)
      layers_[index].fused = index != scheduled.index;
  }
  const Node& node = node_at(scheduled.index);
  add_parameters(node, layer);
  const Definition& definition = definition_of(node.op);
  const int arriving = layout_of(node.input());
  KernelSpec spec{device_,
                  node,
                  spec_,
                  dropout_,
                  {},
                  graph_.shape(node.output()),
                  arriving == kHalvesLast && !definition.takes_halves ? kChannelsLast : arriving,
                  scheduled.fused_relu >= 0,
                  false,
                  layer.parameters,
                  layer.parameter_gradients,
                  scheduled.fused_sum >= 0,
                  scheduled.activation};
  for (const ValueId value : node.inputs) {
    spec.inputs.push_back(graph_.shape(value));
    spec.input_gradient = spec.input_gradient || needs_gradient_[value];
  }
  if (spec.input_gradient || !layer.parameter_gradients.empty())
    needs_gradient_[scheduled.result] = true;
  if (spec.relu) layers_[scheduled.fused_relu].fused = true;
  if (spec.adds) layers_[scheduled.fused_sum].fused = true;
  for (const int index : scheduled.activation_nodes) layers_[index].fused = true;

  layer.kernel = definition.kernel(spec);
  if (!layer.kernel) {
    const bool keeps_layout = (!node.is<Flatten>() && spec.output.c == spec.inputs[0].c) ||
                              (arriving == kHalvesLast && spec.output == spec.inputs[0]);
    const Slot input = value_in(node.input(), keeps_layout ? arriving : kChannelsFirst);
    layer.operands = {input, {input.buffer, spec.output, input.layout}};
  } else {
    Kernel& kernel = *layer.kernel;
    kernel.load();
    for (const ValueId value : node.inputs)
      layer.operands.push_back(value_in(value, kernel.input_layout()));
    layer.operands.push_back(spec.adds ? value_in(scheduled.addend, kernel.output_layout())
                                       : steps_.add_slot(spec.output, kernel.output_layout()));
    steps_.add(layer.operands, [&kernel](std::span<const View> views) {
      kernel.forward({views.first(views.size() - 1), views.back()});
    });
  }
  values_[scheduled.result].push_back(layer.operands.back());
}

void Lowering::add_backward(const ScheduledNode& scheduled) {
  const Node& node = node_at(scheduled.index);
  const Layer& layer = layers_[scheduled.index];
  const bool onward = std::any_of(node.inputs.begin(), node.inputs.end(),
                                  [&](ValueId value) { return needs_gradient_[value]; });
  if (gradients_[scheduled.result].empty() || (!onward && layer.parameter_gradients.empty()))
    return;
  const Slot& output = layer.operands.back();
  Slot dy = steps_.in_layout(gradients_[scheduled.result], output.layout);
  if (!layer.kernel)
    return add_gradient(node.input(), {dy.buffer, layer.operands[0].shape, dy.layout});

  // The backward steps may run again without the forward ones.
  for (const Slot& operand : layer.operands) steps_.keep(operand);
  if (scheduled.fused_relu >= 0) {
    const Slot masked = steps_.add_slot(output.shape, output.layout);
    steps_.add({masked, dy, output}, [&device = device_](std::span<const View> views) {
      device.launch(body::RectifyBackward{}, {views[0], views[1], views[2]});
    });
    dy = masked;
  }
  Kernel& kernel = *layer.kernel;
  const size_t count = node.inputs.size();
  std::vector<Slot> slots = layer.operands;
  slots.push_back(dy);
  for (size_t k = 0; k < count; ++k) {
    const bool computed = needs_gradient_[node.inputs[k]] && !kernel.passes_gradient(k);
    slots.push_back(computed ? steps_.add_slot(slots[k].shape, slots[k].layout) : Slot{});
  }
  steps_.add(slots, [&kernel, count](std::span<const View> views) {
    kernel.backward({views.first(count), views[count], views[count + 1], views.last(count)});
  });
  for (size_t k = 0; k < count; ++k) {
    if (needs_gradient_[node.inputs[k]])
      add_gradient(node.inputs[k], kernel.passes_gradient(k) ? dy : slots[count + 2 + k]);
  }
}

void Lowering::add_gradient(ValueId value, Slot part) {
  if (!gradients_[value].empty()) {
    const Slot so_far = steps_.in_layout(gradients_[value], part.layout);
    const Slot sum = steps_.add_slot(part.shape, part.layout);
    steps_.add({sum, so_far, part}, [&device = device_](std::span<const View> views) {
      device.launch(body::Combine{}, {views[0], views[1], views[2]});
    });
    part = sum;
  }
  gradients_[value] = {part};
}

Slot Lowering::value_in(ValueId value, int layout) {
  if (values_[value].empty())
    values_[value].push_back(steps_.add_slot(graph_.shape(value), layout));
  return steps_.in_layout(values_[value], layout);
}

int Lowering::layout_of(ValueId value) const {
  return values_[value].empty() ? device_.usual_layout(graph_.shape(value), spec_.execution)
                                : values_[value].front().layout;
}

void Lowering::require(bool kept, ValueId value) const {
  if (!kept)
    throw std::logic_error("value '" + graph_.values[value].name +
                           "' was not kept by this program");
}

View Lowering::value(ValueId value) const {
  require(contains(spec_.inputs, value) || contains(spec_.outputs, value), value);
  return steps_.view(values_[value].front());
}

View Lowering::seed(ValueId value) const {
  require(seeds_.contains(value), value);
  return steps_.view(seeds_.at(value));
}

View Lowering::gradient(ValueId value) const {
  require(contains(spec_.gradients.to, value), value);
  return steps_.view(gradients_[value].front());
}

}  // namespace prune::kernels
