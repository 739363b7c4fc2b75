#pragma once

#include <map>

#include "runtime/kernels/fusion.h"
#include "runtime/kernels/kernel.h"
#include "runtime/kernels/steps.h"

namespace prune::kernels {

/// A graph as steps: the forward ones, then the backward ones. A value stays in the layout that its
/// producer gave it, and is copied only for a consumer that needs another. A gradient is never
/// changed once written, so several values may share one.
class Lowering {
 public:
  struct Layer {
    std::optional<Node> stand_in;  ///< What runs in place of the node and those fused with it.
    KernelPtr kernel;              ///< None if it is not run, is fused, or only renames its input.
    bool fused = false;
    std::vector<Slot> operands;  ///< The inputs, then the output.
    std::vector<View> parameters;
    std::vector<View> parameter_gradients;
  };

  /// Refers to its arguments.
  Lowering(KernelDevice& device, const Graph& graph, const ProgramSpec& spec,
           const DropoutKey& dropout);

  const std::vector<Layer>& layers() const { return layers_; }
  const Steps& steps() const { return steps_; }
  int forward_steps() const { return forward_steps_; }

  // These throw std::logic_error for what the spec did not ask for.
  View value(ValueId value) const;
  View seed(ValueId value) const;
  View gradient(ValueId value) const;

 private:
  const Node& node_at(int index) const;
  void add_forward(const ScheduledNode& scheduled);
  void add_parameters(const Node& node, Layer& layer);
  void add_backward(const ScheduledNode& scheduled);
  void add_gradient(ValueId value, Slot part);
  /// An input takes the first layout that is asked of it.
  Slot value_in(ValueId value, int layout);
  int layout_of(ValueId value) const;
  void require(bool kept, ValueId value) const;

  KernelDevice& device_;
  const Graph& graph_;
  const ProgramSpec& spec_;
  const DropoutKey& dropout_;
  std::vector<Buffer> buffers_;
  std::vector<Layer> layers_;  ///< By node.
  Steps steps_;
  int forward_steps_ = 0;
  // By value. The first slot is the one that was written.
  std::vector<std::vector<Slot>> values_;
  std::vector<std::vector<Slot>> gradients_;
  std::vector<bool> needs_gradient_;
  std::map<ValueId, Slot> seeds_;
};

}  // namespace prune::kernels
