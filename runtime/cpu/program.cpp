#include "runtime/cpu/program.h"

#include <algorithm>
#include <stdexcept>

#include "runtime/cpu/gram.h"
#include "runtime/cpu/lowering.h"
#include "runtime/cpu/processor.h"
#include "runtime/graph/costs.h"
#include "runtime/timing/stopwatch.h"

namespace prune::cpu {
namespace {

/// The first images of `view`, as many as `floats` NCHW values make.
View leading_images(View view, size_t floats) {
  const auto size = static_cast<int64_t>(floats);
  if (size % view.shape.size() != 0 || size / view.shape.size() > view.batch) {
    throw std::logic_error("the values do not make whole images of this batch");
  }
  view.batch = static_cast<int>(size / view.shape.size());
  return view;
}

}  // namespace

CpuProgram::CpuProgram(Graph graph, const ProgramSpec& spec)
    : graph_(std::move(graph)),
      spec_(spec),
      algorithms_(graph_.nodes.size()),
      slots_(graph_.values.size()) {
  for (const ScheduledNode& scheduled : schedule_with_fusion(graph_, spec)) add_node(scheduled);
  for (const ValueId input : spec.inputs)
    plan_.use(slot_with(input, slots_[input].empty() ? 1 : lanes_of(input)).buffer,
              ArenaPlan::kAlways);
  for (const ValueId output : spec.outputs)
    plan_.use(slots_[output].front().buffer, static_cast<int>(steps_.size()));
  allocate();
}

void CpuProgram::add_node(const ScheduledNode& scheduled) {
  const Node& node = graph_.nodes[scheduled.index];
  const bool relu = scheduled.fused_relu >= 0;
  auto [kernel, algorithm] = lower(graph_, node, spec_.execution, lanes_of(node.input()), relu);
  algorithms_[scheduled.index] = algorithm;
  if (relu) algorithms_[scheduled.fused_relu] = kFused;
  weight_bytes_ += costs_of(graph_, node).parameters * 4;

  if (!kernel) {
    Slot alias = slot_with(node.input(), node.is<Flatten>() ? 1 : lanes_of(node.input()));
    alias.view.shape = graph_.shape(node.output());
    slots_[node.output()].push_back(alias);
    return;
  }
  std::vector<Slot> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId value : node.inputs) inputs.push_back(slot_with(value, kernel->input_lanes()));
  add_step(std::move(kernel), std::move(inputs), scheduled.result);
}

void CpuProgram::add_step(KernelPtr kernel, std::vector<Slot> inputs, ValueId result) {
  for (const Slot& input : inputs) plan_.use(input.buffer, static_cast<int>(steps_.size()));
  const Slot output = add_slot(result, kernel->output_lanes());
  steps_.push_back({std::move(kernel), std::move(inputs), output});
}

CpuProgram::Slot CpuProgram::add_slot(ValueId value, int lanes) {
  const View view{nullptr, spec_.execution.batch, graph_.shape(value), lanes};
  return slots_[value].emplace_back(
      Slot{plan_.add(view.size() * 4, static_cast<int>(steps_.size())), view});
}

CpuProgram::Slot CpuProgram::slot_with(ValueId value, int lanes) {
  if (slots_[value].empty()) return add_slot(value, lanes);
  for (const Slot& slot : slots_[value]) {
    if (slot.view.lanes == lanes) return slot;
  }
  add_step(make_relayout(lanes_of(value), lanes), {slots_[value].front()}, value);
  return slots_[value].back();
}

int CpuProgram::lanes_of(ValueId value) const {
  return slots_[value].empty() ? arriving_lanes(graph_.shape(value), spec_.execution)
                               : slots_[value].front().view.lanes;
}

void CpuProgram::allocate() {
  arena_ = Buffer(plan_.place() / 4);
  int64_t workspace = 0;
  for (const Step& step : steps_) workspace = std::max(workspace, step.kernel->workspace_size());
  workspace_ = Buffer(workspace);
  for (Step& step : steps_) {
    for (const Slot& input : step.inputs) step.operands.inputs.push_back(bound(input));
    step.operands.output = bound(step.output);
    step.operands.workspace = workspace_.data();
  }
}

View CpuProgram::bound(const Slot& slot) const {
  View view = slot.view;
  view.data = arena_.data() + plan_.offset(slot.buffer) / 4;
  return view;
}

View CpuProgram::boundary(ValueId value) const {
  if (!contains(spec_.inputs, value) && !contains(spec_.outputs, value)) {
    throw std::logic_error("value '" + graph_.values[value].name +
                           "' was not kept by this program");
  }
  return bound(slots_[value].front());
}

void CpuProgram::write(ValueId input, std::span<const float> values) {
  const View whole = boundary(input);
  const View given = leading_images(whole, values.size());
  copy_layout({const_cast<float*>(values.data()), given.batch, given.shape}, given);
  std::fill(whole.data + given.size(), whole.data + whole.size(), 0.0F);
}

void CpuProgram::read(ValueId value, std::span<float> values) {
  const View wanted = leading_images(boundary(value), values.size());
  copy_layout(wanted, {values.data(), wanted.batch, wanted.shape});
}

std::unique_ptr<Rows> CpuProgram::sample(ValueId value, const Window& window,
                                         std::span<const Position> positions) {
  return sample_patches(boundary(value), window, positions);
}

double CpuProgram::timed_run(int repeats) {
  const DenormalMode mode(spec_.execution.flush_denormals);
  const Stopwatch stopwatch;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (Step& step : steps_) step.kernel->forward(step.operands);
  }
  return stopwatch.milliseconds();
}

MemoryUse CpuProgram::memory() const { return {weight_bytes_, arena_.bytes(), workspace_.bytes()}; }

}  // namespace prune::cpu
