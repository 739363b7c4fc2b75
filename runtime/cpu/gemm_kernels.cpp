// The layers that are one matrix product in OpenBLAS: dense, and convolution by im2col.

#include <cblas.h>

#include <algorithm>

#include "runtime/cpu/im2col.h"
#include "runtime/cpu/kernel.h"

namespace prune::cpu {
namespace {

class GemmKernel : public Kernel {
 public:
  explicit GemmKernel(const KernelSpec& spec) : Kernel(1), node_(spec.node), relu_(spec.relu) {}

 protected:
  void add_bias_and_rectify(const View& output) const {
    const float* bias = node_.bias();
    if (bias == nullptr && !relu_) return;
    const int64_t area = output.shape.area();
#pragma omp parallel for if (output.size() > kParallelElements)
    for (int plane = 0; plane < output.planes(); ++plane) {
      const float offset = bias != nullptr ? bias[plane % output.shape.c] : 0;
      float* y = output.plane(plane);
      for (int64_t i = 0; i < area; ++i)
        y[i] = relu_ ? std::max(y[i] + offset, 0.0F) : y[i] + offset;
    }
  }

  const Node& node_;
  bool relu_;
};

class DenseKernel final : public GemmKernel {
 public:
  using GemmKernel::GemmKernel;

  void forward(const Operands& operands) override {
    const View& x = operands.inputs[0];
    const View& y = operands.output;
    const int inputs = static_cast<int>(x.shape.size());
    const float* weight = node_.weight().data();
    if (x.batch == 1) {
      cblas_sgemv(CblasRowMajor, CblasNoTrans, y.shape.c, inputs, 1, weight, inputs, x.data, 1, 0,
                  y.data, 1);
    } else {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, x.batch, y.shape.c, inputs, 1, x.data,
                  inputs, weight, inputs, 0, y.data, y.shape.c);
    }
    add_bias_and_rectify(y);
  }
};

/// As in Caffe: one image and one group at a time, and a plain 1×1 layer needs no unfolding.
class GemmConvolution final : public GemmKernel {
 public:
  explicit GemmConvolution(const KernelSpec& spec)
      : GemmKernel(spec),
        op_(*spec.node.as<Convolution>()),
        filters_(op_.outputs / op_.groups),
        depth_(spec.input.c / op_.groups * op_.window.taps()),
        area_(static_cast<int>(spec.output.area())) {}

  int64_t workspace_size() const override {
    return unfolds() ? int64_t{op_.groups} * depth_ * area_ : 0;
  }

  void forward(const Operands& operands) override {
    const View& y = operands.output;
    for (int image = 0; image < y.batch; ++image) {
      const float* columns = unfold(operands, image);
      for (int64_t group = 0; group < op_.groups; ++group) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, filters_, area_, depth_, 1,
                    node_.weight().data() + group * filters_ * depth_, depth_,
                    columns + group * depth_ * area_, area_, 0, y.channel(image, group * filters_),
                    area_);
      }
    }
    add_bias_and_rectify(y);
  }

 private:
  bool unfolds() const { return op_.window != Window{}; }

  const float* unfold(const Operands& operands, int image) const {
    const View& x = operands.inputs[0];
    if (!unfolds()) return x.channel(image, 0);
    im2col(x.channel(image, 0), x.shape, op_.window, operands.output.shape, operands.workspace);
    return operands.workspace;
  }

  Convolution op_;
  int filters_;
  int depth_;
  int area_;
};

}  // namespace

KernelPtr make_dense(const KernelSpec& spec) { return std::make_unique<DenseKernel>(spec); }
KernelPtr make_gemm_convolution(const KernelSpec& spec) {
  return std::make_unique<GemmConvolution>(spec);
}

}  // namespace prune::cpu
