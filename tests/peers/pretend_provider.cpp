// A stand-in for NVIDIA's driver and for ONNX Runtime's GPU build. It passes all work to the real
// CPU build that REAL_ORT names, and writes what was asked of it to provider.log. Its providers
// take every node but a Softsign. It is never shipped, and no figure comes from it.

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

namespace {

const OrtApi* real = nullptr;
bool insists = false;

OrtStatus* logged(const std::string& line) {
  std::ofstream("provider.log", std::ios::app) << line << '\n';
  return nullptr;
}

void offer_providers(OrtApi& api) {
  api.CreateCUDAProviderOptions = [](auto**) noexcept -> OrtStatus* { return nullptr; };
  api.CreateTensorRTProviderOptions = [](auto**) noexcept -> OrtStatus* { return nullptr; };
  api.UpdateTensorRTProviderOptions = [](auto*, auto* keys, auto* values, size_t count) noexcept {
    std::string line;
    for (size_t k = 0; k < count; ++k) line += std::string(keys[k]) + "=" + values[k] + " ";
    return logged(line);
  };
  api.SessionOptionsAppendExecutionProvider_CUDA_V2 = [](auto*, auto*) noexcept {
    return logged("cuda");
  };
  api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = [](auto*, auto*) noexcept {
    return logged("tensorrt");
  };
  api.AddSessionConfigEntry = [](auto* options, auto* key, auto* value) noexcept -> OrtStatus* {
    insists = std::string(key) == "session.disable_cpu_ep_fallback" || insists;
    return insists ? nullptr : real->AddSessionConfigEntry(options, key, value);
  };
  api.CreateSessionFromArray = [](auto* environment, const void* model, size_t size, auto* options,
                                  auto** session) noexcept {
    if (std::exchange(insists, false) &&
        std::string_view(static_cast<const char*>(model), size).find("Softsign") < size)
      return real->CreateStatus(ORT_FAIL, "nodes are assigned to the default CPU EP");
    return real->CreateSessionFromArray(environment, model, size, options, session);
  };
}

void offer_memory(OrtApi& api) {
  api.CreateMemoryInfo = [](auto* name, auto type, int, auto memory, auto** made) noexcept {
    logged(std::string("outputs on ") + name);
    return real->CreateCpuMemoryInfo(type, memory, made);
  };
  api.BindInput = [](auto* binding, auto* name, auto* value) noexcept {
    logged(std::string("bound ") + name);
    return real->BindInput(binding, name, value);
  };
}

const OrtApiBase& real_base() {
  void* library = dlopen(std::getenv("REAL_ORT"), RTLD_NOW);
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are the libraries' names.
extern "C" {

int cuInit(unsigned) { return 0; }
int cuDeviceGetName(char* name, int size, int) {
  return std::snprintf(name, size, "pretend GPU") > 0 ? 0 : 1;
}

const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase kBase{[](uint32_t version) noexcept -> const OrtApi* {
                                  real = real_base().GetApi(version);
                                  static OrtApi api = *real;
                                  offer_providers(api);
                                  offer_memory(api);
                                  return &api;
                                },
                                real_base().GetVersionString};
  return &kBase;
}
}
// NOLINTEND(readability-identifier-naming)
