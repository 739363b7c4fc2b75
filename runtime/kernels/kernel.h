#pragma once

#include "runtime/kernels/kernel_device.h"

namespace prune::kernels {

/// What a kernel is built for.
struct KernelSpec {
  KernelDevice& device;
  const Node& node;
  const ProgramSpec& program;
  const DropoutKey& dropout;
  std::vector<Shape> inputs;
  Shape output;
  int layout;  ///< In which the first input arrives.
  bool relu;   ///< Whether to rectify the output. Asked only of convolution, dense and eltwise.
  bool input_gradient;                      ///< Whether any input's gradient will be wanted.
  std::vector<View> parameters{};           ///< Each as a vector.
  std::vector<View> parameter_gradients{};  ///< Empty if they are not wanted.
  bool adds = false;  ///< Whether to add to what the output holds. Asked only of convolution.
  FusedActivation activation{};  ///< The same.
};

/// The memory that a kernel runs on. A gradient has its value's layout.
struct Operands {
  std::span<const View> inputs;
  View output;
  View output_gradient{};                   ///< From before any fused ReLU.
  std::span<const View> input_gradients{};  ///< Those that are not wanted have no data.
};

/// One node, prepared for one shape and batch.
class Kernel {
 public:
  Kernel(KernelSpec spec, int layout)
      : spec_(std::move(spec)), input_layout_(layout), output_layout_(layout) {}
  explicit Kernel(const KernelSpec& spec) : Kernel(spec, spec.layout) {}
  virtual ~Kernel() = default;

  int input_layout() const { return input_layout_; }
  int output_layout() const { return output_layout_; }
  virtual int64_t workspace_bytes() const { return 0; }
  virtual std::string algorithm(Direction) const { return {}; }
  virtual std::string unfused() const { return {}; }
  /// Whether this input's gradient is just the output's, so that nothing need be computed.
  virtual bool passes_gradient(size_t /*input*/) const { return false; }

  /// Called before the first run, and whenever the parameters have changed.
  virtual void load() {}
  virtual void forward(const Operands& operands) = 0;
  /// Overwrites the gradients that are wanted.
  virtual void backward(const Operands& operands) = 0;

 protected:
  template <class... Operand>
  void launch(const body::Body& body, const Operand&... views) const {
    spec_.device.launch(body, {views...});
  }
  float floor() const { return spec_.relu ? 0 : body::kNoFloor; }
  int batch() const { return spec_.program.execution.batch; }
  bool learns() const { return !spec_.parameter_gradients.empty(); }
  /// Memory of the kernel's own, for one value for each output channel.
  View channel_vector();
  /// The `index`th of several places in the workspace that are each like `view`.
  View scratch(View view, int index = 0) const;

  KernelSpec spec_;
  int input_layout_;
  int output_layout_;

 private:
  std::vector<Buffer> owned_;
};

using KernelPtr = std::unique_ptr<Kernel>;

template <class OwnKernel>
KernelPtr make(const KernelSpec& spec) {
  return std::make_unique<OwnKernel>(spec);
}

}  // namespace prune::kernels
