#include "prune/latency/native.h"

#include "runtime/error.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/timed_program.h"

namespace prune {

Runtime::Prepared NativeRuntime::prepare(const Graph& graph, int batch) {
  Execution execution = execution_;
  execution.batch = batch;
  const TimedProgram program(device_, runnable_part(graph), execution);
  return {program.forward(), program.bytes(), program.program().algorithm_of(0)};
}

std::unique_ptr<Runtime> open_native_runtime(Device& device, const Execution& execution) {
  return std::make_unique<NativeRuntime>("native", device, execution);
}

std::unique_ptr<Runtime> open_cuda_runtime(Device& device, const Execution& execution) {
  if (!device.is_gpu()) refuse("the runtime 'cuda' needs a GPU: add --device cuda");
  return std::make_unique<NativeRuntime>("cuda", device, execution);
}

}  // namespace prune
