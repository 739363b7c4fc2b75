#pragma once

#include "runtime/cpu/kernel.h"
#include "runtime/fusion.h"
#include "runtime/graph/arena.h"

namespace prune::cpu {

/// A list of kernels over one arena. A value stays in the layout that its producer gave it, and is
/// copied only for a consumer that needs another.
class CpuProgram final : public Program {
 public:
  CpuProgram(Graph graph, const ProgramSpec& spec);

  void write(ValueId input, std::span<const float> values) override;
  void read(ValueId value, std::span<float> values) override;
  std::unique_ptr<Rows> sample(ValueId value, const Window& window,
                               std::span<const Position> positions) override;
  void run() override { timed_run(1); }
  double timed_run(int repeats) override;
  std::string algorithm_of(int index) const override { return algorithms_[index]; }
  MemoryUse memory() const override;

 private:
  /// One layout of one value. Several slots may name one buffer.
  struct Slot {
    int buffer;
    View view;
  };

  struct Step {
    KernelPtr kernel;
    std::vector<Slot> inputs;
    Slot output;
    Operands operands{};
  };

  void add_node(const ScheduledNode& scheduled);
  void add_step(KernelPtr kernel, std::vector<Slot> inputs, ValueId result);
  Slot add_slot(ValueId value, int lanes);
  /// `value` with `lanes`, copied into that layout if need be. An input takes the first asked for.
  Slot slot_with(ValueId value, int lanes);
  int lanes_of(ValueId value) const;
  void allocate();
  View bound(const Slot& slot) const;
  /// Where an input or output lies.
  View boundary(ValueId value) const;

  Graph graph_;
  ProgramSpec spec_;
  std::vector<std::string> algorithms_;
  std::vector<std::vector<Slot>> slots_;  ///< By value; the first is the one that was written.
  std::vector<Step> steps_;
  ArenaPlan plan_;
  Buffer arena_;
  Buffer workspace_;
  int64_t weight_bytes_ = 0;
};

}  // namespace prune::cpu
