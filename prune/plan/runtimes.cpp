#include "prune/plan/runtimes.h"

#include <fmt/format.h>

#include "prune/plan/onnx_runtime.h"
#include "runtime/cpu/caffe_style.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

class NativeRuntime : public Runtime {
 public:
  NativeRuntime(std::string name, Device& device, Execution execution)
      : name_(std::move(name)), device_(device), execution_(std::move(execution)) {}

  std::map<std::string, std::string> description() const override {
    std::map<std::string, std::string> all = device_.description();
    all.merge(execution_.description());
    all["runtime"] = name_;
    return all;
  }

  int channel_multiple() const override {
    return execution_.fuse && description()["channel_multiple"] == "16" ? 16 : 8;
  }
  bool fuses_relu() const override { return execution_.fuse; }

  Prepared prepare(const Graph& graph, int batch) override {
    Execution execution = execution_;
    execution.batch = batch;
    const TimedProgram program(device_, runnable_part(graph), execution);
    return {program.forward(), program.bytes(), program.program().algorithm_of(0)};
  }

 protected:
  std::string name_;
  Device& device_;
  Execution execution_;
};

class CaffeOnCpu final : public NativeRuntime {
 public:
  using NativeRuntime::NativeRuntime;

  /// Caffe's own BLAS may be quicker than ours on the original's large products, and its cost for
  /// each layer and plane does not shrink with the MACs. Both lower the speed-up that it gives.
  double margin() const override { return 1.12; }

  Prepared prepare(const Graph& graph, int batch) override {
    const auto network =
        std::make_shared<cpu::CaffeStyleNetwork>(device_, runnable_part(graph), batch);
    return {[network](int repeats) { return network->timed_run(repeats); }, network->bytes(),
            graph.nodes[0].is<Convolution>() ? cpu::kPlainAlgorithm : ""};
  }
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(const std::string& name, Device& device,
                                      const Execution& execution) {
  if (name == "native") return std::make_unique<NativeRuntime>(name, device, execution);
  if (name == "onnxruntime") return open_onnx_runtime(device, execution.batch);
  if (name != "caffe")
    refuse("the runtime must be one of {}, not '{}'", fmt::join(kRuntimeNames, ", "), name);
  const bool on_cpu = !device.is_gpu();
  const Execution unfused{execution.batch, on_cpu ? cpu::kPlainAlgorithm : "im2col", false};
  if (on_cpu) return std::make_unique<CaffeOnCpu>(name, device, unfused);
  return std::make_unique<NativeRuntime>(name, device, unfused);
}

}  // namespace prune
