// Times in ONNX Runtime.

#include "prune/latency/onnx_reader.h"
#include "prune/recipe/names.h"
#include "runtime/error.h"

namespace prune {
namespace {

class OnnxRuntime final : public OnnxReadingRuntime {
 public:
  OnnxRuntime(Device& device, int batch, const OrtProvider& provider)
      : OnnxReadingRuntime("onnxruntime", device, batch), provider_(provider) {
    platform_.runtime_version = onnx_runtime_version();
    if (!provider.is_gpu()) return;
    platform_.device = {DeviceDescription::Kind::cuda, gpu_behind(provider)};
    platform_.provider = kProviderNames[static_cast<int>(provider.kind)];
    if (provider.halves) platform_.runtime_precision = "fp16";
  }

  bool runs_int8() const override { return provider_.kind != Provider::cuda; }

 private:
  Timed timer(const std::string& model, const std::vector<Dims>& inputs) override {
    return onnx_runtime_timer(model, inputs, provider_);
  }

  OrtProvider provider_;
};

}  // namespace

std::unique_ptr<Runtime> open_provider(Device& device, const Execution& execution,
                                       const OrtProvider& provider) {
  return std::make_unique<OnnxRuntime>(device, execution.batch, provider);
}

std::unique_ptr<Runtime> open_onnx_runtime(Device& device, const Execution& execution) {
  if (device.is_gpu()) refuse("to time ONNX Runtime on a GPU, give a recipe's target.provider");
  return open_provider(device, execution, {});
}

}  // namespace prune
