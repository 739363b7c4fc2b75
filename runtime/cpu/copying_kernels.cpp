// The steps that only move values.

#include <algorithm>

#include "runtime/cpu/kernel.h"

namespace prune::cpu {
namespace {

class ConcatKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& operands) override {
    int first = 0;
    for (const View& part : operands.inputs) {
#pragma omp parallel for if (part.size() > kParallelElements)
      for (int plane = 0; plane < part.planes(); ++plane) {
        const int c = first + plane % part.blocks() * part.lanes;
        std::copy_n(part.plane(plane), part.plane_size(),
                    operands.output.channel(plane / part.blocks(), c));
      }
      first += part.shape.c;
    }
  }
};

class RelayoutKernel final : public Kernel {
 public:
  using Kernel::Kernel;
  void forward(const Operands& operands) override {
    copy_layout(operands.inputs[0], operands.output);
  }
};

}  // namespace

KernelPtr make_concat(const KernelSpec& spec) { return std::make_unique<ConcatKernel>(spec.lanes); }
KernelPtr make_relayout(int from_lanes, int to_lanes) {
  return std::make_unique<RelayoutKernel>(from_lanes, to_lanes);
}

}  // namespace prune::cpu
