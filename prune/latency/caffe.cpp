// Stands in for Caffe by working as it does: every layer apart, and convolutions unfolded.

#include "prune/latency/native.h"
#include "runtime/cpu/caffe_style.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

class CaffeOnCpu final : public NativeRuntime {
 public:
  using NativeRuntime::NativeRuntime;

  Prepared prepare(const Graph& graph, int batch) override {
    const auto network =
        std::make_shared<cpu::CaffeStyleNetwork>(device_, runnable_part(graph), batch);
    return {[network](int repeats) { return network->timed_run(repeats); }, network->bytes(),
            graph.nodes[0].is<Convolution>() ? cpu::kPlainAlgorithm : ""};
  }
};

}  // namespace

std::unique_ptr<Runtime> open_caffe_runtime(Device& device, const Execution& execution) {
  const Execution unfused{execution.batch, device.is_gpu() ? "im2col" : cpu::kPlainAlgorithm,
                          false};
  if (device.is_gpu()) return std::make_unique<NativeRuntime>("caffe", device, unfused);
  return std::make_unique<CaffeOnCpu>("caffe", device, unfused);
}

}  // namespace prune
