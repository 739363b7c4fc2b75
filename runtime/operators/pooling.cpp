#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class PoolingKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override { launch(pool_, o.output, o.inputs[0]); }
  void backward(const Operands& o) override {
    launch(body::PoolBackward{pool_}, o.input_gradients[0], o.output_gradient, o.inputs[0],
           o.output);
  }

 private:
  const Pooling& op_ = *spec_.node.as<Pooling>();
  body::Pool pool_{pooling_window(op_, spec_.inputs[0]), op_.kind == Pooling::Kind::max,
                   op_.counts_padding};
};

Signature pooling_signature(const Site& site) {
  const auto& op = site.as<Pooling>();
  const Shape& in = site.input();
  if (op.global) return {{in.c, 1, 1}};
  const bool padded = op.window.y.pad > 0 || op.window.x.pad > 0;
  const auto extent = [&](const WindowAxis& axis, int input) {
    const int count = window_positions(axis, input, op.round_up);
    if (const int pad = std::max(axis.pad, axis.end_pad()); pad >= axis.size)
      refuse("its pad {} must be below its kernel {}", pad, axis.size);
    // Caffe drops a last window that starts past the input, but only where there is padding.
    return padded && axis.source(count - 1, 0) >= input ? count - 1 : count;
  };
  return {{in.c, extent(op.window.y, in.h), extent(op.window.x, in.w)}};
}

}  // namespace

constinit const Definition Pooling::kDefinition{
    .name = named<"Pooling">,
    .signature = pooling_signature,
    .flow = channel_by_channel,
    .kernel = make<PoolingKernel>,
    .takes_halves = true,
};

}  // namespace prune
