#pragma once

#include "runtime/device.h"
#include "runtime/timing/measure.h"

namespace prune {

/// A network of one layer with seeded weights, and perhaps a ReLU after it.
Graph one_layer(const Shape& input, const Operator& op, bool relu = false);

/// All of `graph`, compiled and given seeded random inputs: zeros would flatter some kernels.
class TimedProgram {
 public:
  TimedProgram(Device& device, const Graph& graph, const Execution& execution,
               const Gradients& gradients = {});

  Program& program() const { return *program_; }
  int64_t bytes() const {
    return program_->memory().activation_bytes + 2 * program_->memory().weight_bytes;
  }
  Timed forward() const {
    return [program = program_](int repeats) { return program->timed_run(repeats); };
  }
  /// Runs the forward pass once first.
  Timed backward() const;

 private:
  std::shared_ptr<Program> program_;
};

}  // namespace prune
