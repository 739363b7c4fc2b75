#pragma once

#include <memory>
#include <span>

#include "runtime/cpu/view.h"
#include "runtime/device.h"

namespace prune::cpu {

/// What a kernel is built for.
struct KernelSpec {
  const Node& node;
  Shape input;  ///< The first input's.
  Shape output;
  int batch;
  int lanes;  ///< The layout in which the first input arrives.
  bool relu;  ///< Whether to rectify the output. Asked only of convolution, dense and eltwise
              ///< kernels.
};

/// The memory that a kernel runs on.
struct Operands {
  std::vector<View> inputs;
  View output;
  float* workspace = nullptr;
};

/// One node, prepared for one shape and batch.
class Kernel {
 public:
  Kernel(int input_lanes, int output_lanes)
      : input_lanes_(input_lanes), output_lanes_(output_lanes) {}
  explicit Kernel(int lanes) : Kernel(lanes, lanes) {}
  virtual ~Kernel() = default;

  int input_lanes() const { return input_lanes_; }
  int output_lanes() const { return output_lanes_; }
  virtual int64_t workspace_size() const { return 0; }  ///< In floats.
  virtual void forward(const Operands& operands) = 0;

 private:
  int input_lanes_;
  int output_lanes_;
};

using KernelPtr = std::unique_ptr<Kernel>;

KernelPtr make_gemm_convolution(const KernelSpec& spec);
KernelPtr make_direct_convolution(const KernelSpec& spec);
KernelPtr make_dense(const KernelSpec& spec);
KernelPtr make_pooling(const KernelSpec& spec);
KernelPtr make_activation(const KernelSpec& spec);
KernelPtr make_prelu(const KernelSpec& spec);
KernelPtr make_channel_affine(const KernelSpec& spec);
KernelPtr make_eltwise(const KernelSpec& spec);
KernelPtr make_concat(const KernelSpec& spec);
KernelPtr make_lrn(const KernelSpec& spec);
KernelPtr make_softmax(const KernelSpec& spec);
KernelPtr make_relayout(int from_lanes, int to_lanes);

/// The channels in one block of oneDNN's preferred layout on this processor.
int native_lanes();
std::string onednn_version();

}  // namespace prune::cpu
