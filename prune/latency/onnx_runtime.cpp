// Times in ONNX Runtime's CPU provider.

#include "prune/latency/onnx_reader.h"
#include "prune/latency/ort_library.h"

namespace prune {
namespace {

class OnnxRuntime final : public OnnxReadingRuntime {
 public:
  OnnxRuntime(Device& device, int batch) : OnnxReadingRuntime("onnxruntime", device, batch) {
    platform_.runtime_version = onnx_runtime_version();
  }

 private:
  Timed timer(const std::string& model, const std::vector<Dims>& inputs) override {
    return onnx_runtime_timer(model, inputs);
  }
};

}  // namespace

std::unique_ptr<Runtime> open_onnx_runtime(Device& device, const Execution& execution) {
  return std::make_unique<OnnxRuntime>(device, execution.batch);
}

}  // namespace prune
