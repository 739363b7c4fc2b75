#ifdef PRUNE_ONNX_RUNTIME

#include "prune/latency/ort_api.h"

#include <dlfcn.h>

#include <cstdlib>

#include "prune/latency/libraries.h"
#include "runtime/error.h"
#include "runtime/threads.h"

namespace prune {
namespace {

/// Its table of functions only ever grows, so a newer header serves for this older version too.
constexpr uint32_t kApiVersion = 11;

const OrtApiBase& load_api() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  void* entry = dlsym(
      open_library({"ONNX Runtime", "libonnxruntime", "onnxruntime", "capi", "ORT_DYLIB_PATH"}),
      "OrtGetApiBase");
  if (entry == nullptr) refuse("ONNX Runtime was not found: {}", dlerror());
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
}

}  // namespace

OrtLibrary::OrtLibrary() : threads(deployed_threads()) {
  const OrtApiBase& base = load_api();
  version = base.GetVersionString();
  api = base.GetApi(kApiVersion);
  if (api == nullptr) refuse("ONNX Runtime {} is too old; 1.{} is needed", version, kApiVersion);
  const auto threading = make(api->CreateThreadingOptions, api->ReleaseThreadingOptions);
  check(api->SetGlobalIntraOpNumThreads(threading.get(), threads));
  check(api->SetGlobalInterOpNumThreads(threading.get(), 1));
  starting_threads([&] {
    check(api->CreateEnvWithGlobalThreadPools(ORT_LOGGING_LEVEL_FATAL, "prune", threading.get(),
                                              &environment));
  });
  check(api->DisableTelemetryEvents(environment));
  check(api->GetAllocatorWithDefaultOptions(&allocator));
}

void OrtLibrary::check(OrtStatus* status) const {
  const OrtHandle<OrtStatus> owned(status, api->ReleaseStatus);
  if (owned) throw std::runtime_error(std::string("ONNX Runtime: ") + api->GetErrorMessage(status));
}

void OrtLibrary::add_provider(OrtSessionOptions* options, const OrtProvider& provider,
                              bool is_quantised) const {
  if (provider.kind == Provider::tensorrt) {
    const auto own = make(api->CreateTensorRTProviderOptions, api->ReleaseTensorRTProviderOptions);
    const std::array keys{"trt_fp16_enable", "trt_int8_enable"};
    const std::array values{provider.halves ? "1" : "0", is_quantised ? "1" : "0"};
    check(api->UpdateTensorRTProviderOptions(own.get(), keys.data(), values.data(), keys.size()));
    check(api->SessionOptionsAppendExecutionProvider_TensorRT_V2(options, own.get()));
  }
  // It also takes the nodes that TensorRT leaves.
  if (provider.is_gpu()) {
    const auto own = make(api->CreateCUDAProviderOptions, api->ReleaseCUDAProviderOptions);
    check(api->SessionOptionsAppendExecutionProvider_CUDA_V2(options, own.get()));
  }
}

const OrtLibrary& ort_library() {
  static const OrtLibrary kLibrary;
  return kLibrary;
}

}  // namespace prune

#endif
