#include "runtime/kernels/fusion.h"

#include <algorithm>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, const ProgramSpec& spec)
      : graph_(graph),
        spec_(spec),
        order_(graph.schedule(spec.inputs, spec.outputs)),
        readers_(graph.values.size()),
        done_(graph.nodes.size()) {
    for (const int index : order_) {
      require_runnable(graph, graph.nodes[index]);
      for (const ValueId value : graph.nodes[index].inputs) readers_[value].push_back(index);
    }
  }

  std::vector<ScheduledNode> run(const kernels::Fusions& fusions) && {
    std::vector<ScheduledNode> steps;
    for (const int index : order_) {
      if (done_[index]) continue;
      const Node& node = graph_.nodes[index];
      ScheduledNode step{index, node.output()};
      if (spec_.execution.fuse && !fuse_function(step)) {
        const bool takes_more = node.is<Convolution>() && spec_.gradients.from.empty();
        if (fusions.sum && takes_more) fuse_sum(step);
        if (node.is_linear() || node.is<Eltwise>()) fuse_relu(step);
        if (fusions.activations && takes_more && step.fused_relu < 0) fuse_activation(step);
      }
      for (const int part : {index, step.fused_sum, step.fused_relu}) {
        if (part >= 0) done_[part] = true;
      }
      steps.push_back(step);
    }
    return steps;
  }

 private:
  bool is_wanted(ValueId value) const {
    return contains(spec_.inputs, value) || contains(spec_.outputs, value) ||
           contains(spec_.gradients.to, value);
  }

  /// The one node that reads a value which need not be kept, or -1.
  int follower(ValueId value) const {
    return readers_[value].size() == 1 && !is_wanted(value) ? readers_[value][0] : -1;
  }

  /// A node that only renames a value shares its memory, so neither name may be overwritten.
  bool is_done_and_owns_its_output(int index) const {
    const Node& node = graph_.nodes[index];
    return done_[index] && !node.is<Flatten>() && !node.is<Dropout>() && !node.is<Rearrange>();
  }

  bool fuse_function(ScheduledNode& step) {
    step.function = spelled_function_at(graph_, step.index, readers_,
                                        [&](ValueId value) { return is_wanted(value); });
    if (!step.function) return false;
    for (const int index : step.function->nodes) done_[index] = true;
    step.result = graph_.nodes[step.function->nodes.back()].output();
    return true;
  }

  void fuse_sum(ScheduledNode& step) const {
    const int next = follower(step.result);
    const Eltwise* sum = next < 0 ? nullptr : graph_.nodes[next].as<Eltwise>();
    if (sum == nullptr || sum->kind != Eltwise::Kind::sum) return;
    const std::vector<ValueId>& terms = graph_.nodes[next].inputs;
    if (terms.size() != 2 || sum->coefficient(0) != 1 || sum->coefficient(1) != 1) return;
    const ValueId addend = terms[terms[0] == step.result ? 1 : 0];
    if (is_wanted(addend) || !is_done_and_owns_its_output(graph_.producer(addend)) ||
        !std::all_of(readers_[addend].begin(), readers_[addend].end(), [&](int reader) {
          return reader == next || is_done_and_owns_its_output(reader);
        }))
      return;
    step.fused_sum = next;
    step.addend = addend;
    step.result = graph_.nodes[next].output();
  }

  void fuse_relu(ScheduledNode& step) const {
    const int next = follower(step.result);
    if (next < 0 || !graph_.nodes[next].is_plain_relu()) return;
    step.fused_relu = next;
    step.result = graph_.nodes[next].output();
  }

  void fuse_activation(ScheduledNode& step) {
    using Kind = kernels::FusedActivation::Kind;
    const std::vector<int>& readers = readers_[step.result];
    if (readers.empty() || is_wanted(step.result)) return;
    const SpelledFunction next =
        spelled_function_at(graph_, readers.front(), readers_, [&](ValueId value) {
          return is_wanted(value);
        }).value_or(SpelledFunction{graph_.nodes[readers.front()].op, {readers.front()}});
    if (graph_.nodes[readers.front()].input() != step.result ||
        !std::ranges::all_of(readers, [&](int reader) { return contains(next.nodes, reader); }))
      return;
    const auto* clip = std::get_if<Activation>(&next.op);
    if (next.op == Operator(Function{Function::Kind::swish})) {
      step.activation = {Kind::swish};
    } else if (clip != nullptr && clip->kind == Activation::Kind::hard_swish) {
      step.activation = {Kind::hard_swish};
    } else if (clip != nullptr && clip->zeroes_negatives() && clip->ramp.slope == 1) {
      step.activation = {Kind::capped_relu, clip->ramp.high};
    } else {
      return;
    }
    for (const int index : step.activation_nodes = next.nodes) done_[index] = true;
    step.result = graph_.nodes[next.nodes.back()].output();
  }

  const Graph& graph_;
  const ProgramSpec& spec_;
  std::vector<int> order_;
  std::vector<std::vector<int>> readers_;  ///< By value.
  std::vector<bool> done_;                 ///< By node.
};

}  // namespace

std::vector<ScheduledNode> schedule_with_fusion(const Graph& graph, const ProgramSpec& spec,
                                                const kernels::Fusions& fusions) {
  return Scheduler(graph, spec).run(fusions);
}

kernels::ConvolutionProblem with_fusion(kernels::ConvolutionProblem problem, const Graph& graph,
                                        const Node& node, const Execution& execution,
                                        const kernels::Fusions& fusions) {
  const Graph part = runnable_part(graph);
  for (const ScheduledNode& step :
       schedule_with_fusion(part, {part.inputs, part.outputs, execution}, fusions)) {
    if (part.nodes[step.index].output() != node.output()) continue;
    problem.relu = step.fused_relu >= 0;
    problem.adds = step.fused_sum >= 0;
    problem.activation = step.activation;
  }
  return problem;
}

}  // namespace prune
