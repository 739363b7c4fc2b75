// The kernels: the same bodies, on the host.

#include "runtime/cuda/launch.h"
#include "runtime/cuda/threads.h"
#include "tests/cuda/double/stream.h"

namespace prune::cuda {

cudaError_t launch_elements(const kernels::body::Body& body, const kernels::Views& views,
                            cudaStream_t stream) {
  namespace pretend = testing::pretend;
  pretend::require(views[0].size() > 0, "an empty launch");
  // If the first view only gives the places, the body stores in the second.
  const size_t target = views[0].data == nullptr ? 1 : 0;
  for (size_t k = target + 1; k < views.size(); ++k)
    pretend::will_read(views[k], "a kernel's view");
  pretend::will_write(views[target], "a kernel's view");
  if (pretend::machine().wrong_hard_swish && std::holds_alternative<kernels::body::HardSwish>(body))
    return launch_elements(kernels::body::Scaled{}, views, stream);
  ++pretend::machine().launches;
  pretend::enqueue(stream, [body, views] {
    const auto start = [](const auto& work, uint32_t threads) {
      // Backwards, since a GPU promises no order.
      while (threads-- > 0) work(threads);
    };
    std::visit([&](const auto& f) { start_threads(f, views, start); }, body);
  });
  return cudaGetLastError();
}

}  // namespace prune::cuda
