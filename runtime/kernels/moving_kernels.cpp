// The layers that take values from other places.

#include "runtime/error.h"
#include "runtime/graph/resampling.h"
#include "runtime/graph/shapes.h"
#include "runtime/kernels/kernel.h"

namespace prune::kernels {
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
  body::Pool pool_{pooling_window(op_, spec_.inputs[0]), op_.kind == Pooling::Kind::max,
                   op_.counts_padding};
};

class ResamplingKernel final : public Kernel {
 public:
  explicit ResamplingKernel(const KernelSpec& spec) : Kernel(spec) {
    for (int axis = 0; axis < 3; ++axis) {
      const int inputs = extents_of(spec.inputs[0])[axis];
      const AxisMap map = axis_map(spec.node.op, axis, inputs, extents_of(spec.output)[axis]);
      onward_[axis] = table_of(map);
      back_[axis] = table_of(transposed(map, inputs));
    }
  }

  void forward(const Operands& o) override {
    launch(body::Resample{}, o.output, o.inputs[0], onward_[0], onward_[1], onward_[2]);
  }

  void backward(const Operands& o) override {
    if (o.input_gradients[0].data != nullptr)
      launch(body::Resample{}, o.input_gradients[0], o.output_gradient, back_[0], back_[1],
             back_[2]);
    // Crop reads only the shape of its second input.
    if (o.inputs.size() > 1 && o.input_gradients[1].data != nullptr)
      launch(body::Fill{0}, o.input_gradients[1]);
  }

 private:
  View table_of(const AxisMap& map) {
    std::vector<float> table(map.size() + 1);
    for (size_t output = 0; output < map.size(); ++output) {
      table[output] = static_cast<float>(table.size());
      for (const Tap& tap : map[output])
        table.insert(table.end(), {static_cast<float>(tap.index), tap.weight});
    }
    table[map.size()] = static_cast<float>(table.size());
    if (table.size() > 1 << 24)
      refuse("layer '{}': an axis is too long to resample", spec_.node.name);
    return View::vector(tables_.emplace_back(spec_.device.copy_of(table)).get(), std::ssize(table));
  }

  std::vector<Buffer> tables_;
  std::array<View, 3> onward_;
  std::array<View, 3> back_;
};

class ConcatKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override {
    int first = 0;
    for (const View& part : o.inputs) {
      spec_.device.copy_channels(o.output, first, part, 0, part.shape.c);
      first += part.shape.c;
    }
  }

  void backward(const Operands& o) override {
    int first = 0;
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      const int channels = o.inputs[k].shape.c;
      if (o.input_gradients[k].data != nullptr)
        spec_.device.copy_channels(o.input_gradients[k], 0, o.output_gradient, first, channels);
      first += channels;
    }
  }
};

}  // namespace

KernelPtr make_pooling(const KernelSpec& spec) { return std::make_unique<PoolingKernel>(spec); }
KernelPtr make_resampling(const KernelSpec& spec) {
  return std::make_unique<ResamplingKernel>(spec);
}
KernelPtr make_concat(const KernelSpec& spec) { return std::make_unique<ConcatKernel>(spec); }

}  // namespace prune::kernels
