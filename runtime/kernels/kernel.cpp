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

}  // namespace prune::kernels
