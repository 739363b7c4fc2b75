// The kernels: the same bodies, on the host.

#include "runtime/cuda/launch.h"
#include "tests/cuda/double/stream.h"

namespace prune::cuda {

cudaError_t launch_elements(const kernels::body::Body& body, const kernels::Views& views,
                            cudaStream_t stream) {
  namespace pretend = testing::pretend;
  pretend::require(views[0].size() > 0, "an empty launch");
  for (const kernels::View& view : views) {
    // The first view may only give the places.
    if (view.data != nullptr || &view != views.data())
      pretend::require_device(view.data, 4 * view.size(), "a kernel's view");
  }
  ++pretend::machine().launches;
  pretend::enqueue(stream, [body, views] {
    std::visit(
        [&](const auto& f) {
          // Backwards, since a GPU promises no order.
          for (int64_t i = views[0].size() - 1; i >= 0; --i)
            kernels::body::run_element(f, views, i);
        },
        body);
  });
  return cudaGetLastError();
}

}  // namespace prune::cuda
