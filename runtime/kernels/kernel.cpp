#include "runtime/kernels/kernel.h"

namespace prune::kernels {

View Kernel::channel_vector() {
  return View::vector(owned_.emplace_back(spec_.device.allocate(spec_.output.c)).get(),
                      spec_.output.c);
}

View Kernel::scratch(View view, int index) const {
  view.data = spec_.device.workspace(workspace_bytes()) + index * view.size();
  return view;
}

KernelPtr make_kernel(const KernelSpec& spec) {
  return std::visit(
      Cases{
          [&](const Convolution&) { return make_convolution(spec); },
          [&](const Dense&) { return make_dense(spec); },
          [&](const Pooling&) { return make_pooling(spec); },
          [&](const Activation&) { return make_activation(spec); },
          [&](const PRelu&) { return make_prelu(spec); },
          [&](const BatchNorm&) { return make_batch_norm(spec); },
          [&](const Scale&) { return make_scale(spec); },
          [&](const Lrn&) { return make_lrn(spec); },
          [&](const Eltwise&) { return make_eltwise(spec); },
          [&](const Softmax&) { return make_softmax(spec); },
          [&](const Concat&) { return make_concat(spec); },
          [&](const Deconvolution&) { return make_deconvolution(spec); },
          [&](const Gate&) { return make_gate(spec); },
          [&](const Pad&) { return make_resampling(spec); },
          [&](const Slice&) { return make_resampling(spec); },
          [&](const Crop&) { return make_resampling(spec); },
          [&](const Resize&) { return make_resampling(spec); },
          [&](const Dropout&) { return spec.program.training ? make_dropout(spec) : nullptr; },
          [](const Flatten&) { return KernelPtr(); },
          [](const Opaque&) { return KernelPtr(); },
      },
      spec.node.op);
}

}  // namespace prune::kernels
