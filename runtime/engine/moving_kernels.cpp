// The layers that take values from other places.

#include "runtime/engine/kernel.h"
#include "runtime/graph/shapes.h"

namespace prune::engine {
namespace {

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
  body::Pool pool_{pooling_window(op_, spec_.inputs[0]), op_.kind == Pooling::Kind::max};
};

class ConcatKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override {
    int first = 0;
    for (const View& part : o.inputs) {
      spec_.backend.copy_channels(o.output, first, part, 0, part.shape.c);
      first += part.shape.c;
    }
  }

  void backward(const Operands& o) override {
    int first = 0;
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      const int channels = o.inputs[k].shape.c;
      if (o.input_gradients[k].data != nullptr)
        spec_.backend.copy_channels(o.input_gradients[k], 0, o.output_gradient, first, channels);
      first += channels;
    }
  }
};

}  // namespace

KernelPtr make_pooling(const KernelSpec& spec) { return std::make_unique<PoolingKernel>(spec); }
KernelPtr make_concat(const KernelSpec& spec) { return std::make_unique<ConcatKernel>(spec); }

}  // namespace prune::engine
