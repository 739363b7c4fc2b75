#pragma once
// What a device supplies for convolutions: candidates, and the passes that they make.

#include <bit>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/execution.h"
#include "runtime/graph/operators.h"
#include "runtime/kernels/fused_activation.h"
#include "runtime/kernels/view.h"

namespace prune::kernels {

class KernelDevice;

struct ConvolutionProblem {
  Direction direction;
  int batch;
  Shape input;
  Shape output;
  Window window;
  int groups;
  bool bias;
  bool relu;
  /// Going forward these are the device's usual layouts, and a candidate may ask for others. Going
  /// backward they are fixed.
  int input_layout;
  int output_layout;
  bool weight_changes = false;  ///< Between runs, as in training.
  bool adds = false;            ///< Whether the result is added to what y holds, before any ReLU.
  FusedActivation activation{};

  bool activates() const { return relu || activation; }

  /// All that a choice of algorithm depends on.
  std::vector<int> key() const {
    std::vector<int> numbers{static_cast<int>(direction),
                             batch,
                             groups,
                             weight_changes ? 1 : 0,
                             input_layout,
                             output_layout,
                             bias ? 1 : 0,
                             relu ? 1 : 0,
                             adds ? 1 : 0,
                             static_cast<int>(activation.kind),
                             std::bit_cast<int>(activation.cap)};
    for (const Shape& shape : {input, output})
      numbers.insert(numbers.end(), {shape.c, shape.h, shape.w});
    for (const WindowAxis& axis : {window.y, window.x})
      numbers.insert(numbers.end(),
                     {axis.size, axis.stride, axis.pad, axis.dilation, axis.extra_pad});
    return numbers;
  }

  /// The weight, as a batch of filters.
  View filters(float* data, int layout = kChannelsFirst) const {
    return View::of(data, output.c, {input.c / groups, window.y.size, window.x.size}, layout);
  }
};

/// Forward writes y. Backward-data reads y as a gradient and writes x's. Backward-filter reads x,
/// and y as a gradient, and writes the weight's. Each overwrites what was there, unless it `adds`.
struct ConvolutionOperands {
  View x;
  float* weight;  ///< Outputs by inputs by height by width.
  View y;
  float* bias = nullptr;
};

/// One direction of one convolution under one algorithm. Any call may throw Unsupported.
class Pass {
 public:
  virtual ~Pass() = default;
  /// Called before the first run and whenever the weight has changed, except for backward-filter.
  virtual void load(float* /*weight*/) {}
  /// The same, going forward, for a problem that has a bias.
  virtual void load_bias(float* /*bias*/) {}
  /// Whether `run` also adds the bias and activates, where the problem asks for those.
  virtual bool finishes() const { return false; }
  virtual void run(const ConvolutionOperands& operands) = 0;
};

struct Candidate {
  Algorithm algorithm;
  int input_layout = kChannelsFirst;
  int output_layout = kChannelsFirst;
  /// Empty for one that is refused. May throw Unsupported.
  std::function<std::unique_ptr<Pass>()> make{};
};

/// Adds the bias, if it has data, to `y` in place, and activates it.
void finish(KernelDevice& device, const View& y, const View& bias, bool relu,
            const FusedActivation& activation);

/// The plain algorithm: im2col and a matrix product, one image and one group at a time, as in
/// Caffe. It runs every problem, in the problem's layouts.
Candidate unfolding_candidate(KernelDevice& device, const ConvolutionProblem& problem,
                              std::string name);

}  // namespace prune::kernels
