#include "prune/latency/ort_library.h"

#include "runtime/error.h"

#ifdef PRUNE_ONNX_RUNTIME

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cstdlib>

#include "prune/latency/elements.h"
#include "prune/latency/libraries.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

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

template <class Thing>
using OrtHandle = std::unique_ptr<Thing, void (*)(Thing*)>;

class OrtLibrary {
 public:
  /// The environment and its threads are the process's, and stay: two pools would spin against each
  /// other. A later call that asks for another number gives each session its own, which do not
  /// spin.
  OrtLibrary() {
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

  void check(OrtStatus* status) const {
    const OrtHandle<OrtStatus> owned(status, api->ReleaseStatus);
    if (owned)
      throw std::runtime_error(std::string("ONNX Runtime: ") + api->GetErrorMessage(status));
  }

  template <class Create, class Thing, class... Arguments>
  OrtHandle<Thing> make(Create create, void (*release)(Thing*), Arguments... arguments) const {
    Thing* made = nullptr;
    check(create(arguments..., &made));
    return {made, release};
  }

  std::string version;
  int threads = deployed_threads();
  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
};

const OrtLibrary& ort_library() {
  static const OrtLibrary kLibrary;
  return kLibrary;
}

Element element_of(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return Element::float16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return Element::float32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return Element::float64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL:
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return Element::byte;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return Element::int32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return Element::int64;
    default:
      refuse("a tensor is of ONNX's type {}, which we cannot convert", static_cast<int>(type));
  }
}

class OrtNetwork {
 public:
  OrtNetwork(const std::string& model, bool threaded) {
    const auto options = library_.make(api_.CreateSessionOptions, api_.ReleaseSessionOptions);
    const int threads = threaded ? deployed_threads() : 1;
    if (threaded && threads == library_.threads) {
      library_.check(api_.DisablePerSessionThreads(options.get()));
    } else {
      library_.check(api_.SetIntraOpNumThreads(options.get(), threads));
      library_.check(api_.AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1"));
    }
    starting_threads([&] {
      session_ = library_.make(api_.CreateSessionFromArray, api_.ReleaseSession,
                               library_.environment, model.data(), model.size(), options.get());
    });
    input_names_ = names(api_.SessionGetInputCount, api_.SessionGetInputName);
    output_names_ = names(api_.SessionGetOutputCount, api_.SessionGetOutputName);
  }

  /// In the type that the model declares for that input.
  OrtHandle<OrtValue> input(size_t index, const Tensor& given) const {
    const auto declared =
        library_.make(api_.SessionGetInputTypeInfo, api_.ReleaseTypeInfo, session_.get(), index);
    const OrtTensorTypeAndShapeInfo* description = nullptr;
    library_.check(api_.CastTypeInfoToTensorInfo(declared.get(), &description));
    const ONNXTensorElementDataType type = type_of(description);
    auto tensor = library_.make(api_.CreateTensorAsOrtValue, api_.ReleaseValue, library_.allocator,
                                given.dims().data(), given.dims().size(), type);
    store_as(element_of(type), given.values(), data_of(tensor.get()));
    return tensor;
  }

  /// With `only_floats`, an output of another type is refused.
  std::vector<Tensor> outputs_for(const std::vector<Tensor>& tensors, bool only_floats) const {
    std::vector<OrtHandle<OrtValue>> inputs;
    inputs.reserve(tensors.size());
    for (const Tensor& tensor : tensors) inputs.push_back(input(inputs.size(), tensor));
    std::vector<Tensor> outputs;
    for (const auto& value : run(inputs)) outputs.push_back(output(value.get(), only_floats));
    return outputs;
  }

  Tensor output(OrtValue* value, bool only_floats) const {
    const auto description =
        library_.make(api_.GetTensorTypeAndShape, api_.ReleaseTensorTypeAndShapeInfo, value);
    const Element element = element_of(type_of(description.get()));
    if (only_floats && element != Element::float32) refuse("its output is not of floats");
    size_t rank = 0;
    library_.check(api_.GetDimensionsCount(description.get(), &rank));
    Dims dims(rank);
    library_.check(api_.GetDimensions(description.get(), dims.data(), rank));
    return tensor_from(element, dims, data_of(value));
  }

  std::vector<OrtHandle<OrtValue>> run(const std::vector<OrtHandle<OrtValue>>& inputs) const {
    std::vector<const OrtValue*> given;
    given.reserve(inputs.size());
    for (const auto& one : inputs) given.push_back(one.get());
    std::vector<OrtValue*> made(output_names_.size());
    library_.check(api_.Run(session_.get(), nullptr, input_names_.data(), given.data(),
                            given.size(), output_names_.data(), made.size(), made.data()));
    std::vector<OrtHandle<OrtValue>> outputs;
    outputs.reserve(made.size());
    for (OrtValue* one : made) outputs.emplace_back(one, api_.ReleaseValue);
    return outputs;
  }

 private:
  ONNXTensorElementDataType type_of(const OrtTensorTypeAndShapeInfo* description) const {
    ONNXTensorElementDataType type{};
    library_.check(api_.GetTensorElementType(description, &type));
    return type;
  }

  void* data_of(OrtValue* tensor) const {
    void* data = nullptr;
    library_.check(api_.GetTensorMutableData(tensor, &data));
    return data;
  }

  std::vector<const char*> names(decltype(OrtApi::SessionGetInputCount) get_count,
                                 decltype(OrtApi::SessionGetInputName) get_name) {
    size_t count = 0;
    library_.check(get_count(session_.get(), &count));
    std::vector<const char*> all;
    while (all.size() < count) {
      char* name = nullptr;
      library_.check(get_name(session_.get(), all.size(), library_.allocator, &name));
      held_.emplace_back(
          name, [allocator = library_.allocator](char* text) { allocator->Free(allocator, text); });
      all.push_back(name);
    }
    return all;
  }

  const OrtLibrary& library_ = ort_library();
  const OrtApi& api_ = *library_.api;
  std::shared_ptr<OrtSession> session_;
  std::vector<std::shared_ptr<void>> held_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
};

}  // namespace

std::string onnx_runtime_version() { return ort_library().version; }

onnx::Session onnx_runtime_session(const std::string& model) {
  return [network = std::make_shared<OrtNetwork>(model, false)](const std::vector<Tensor>& inputs) {
    return network->outputs_for(inputs, true);
  };
}

onnx::Lender onnx_runtime_loader() {
  ort_library();
  return [](const std::string& model) -> onnx::Session {
    return [network = std::make_shared<OrtNetwork>(model, true)](
               const std::vector<Tensor>& inputs) { return network->outputs_for(inputs, false); };
  };
}

Timed onnx_runtime_timer(const std::string& model, const std::vector<Dims>& inputs) {
  const auto network = std::make_shared<OrtNetwork>(model, true);
  const auto noise = std::make_shared<std::vector<OrtHandle<OrtValue>>>();
  for (const Dims& dims : inputs) {
    Tensor tensor(dims);
    Random(noise->size()).fill(tensor.mutable_values());
    noise->push_back(network->input(noise->size(), tensor));
  }
  return [network, noise](int repeats) {
    const Stopwatch stopwatch;
    for (int repeat = 0; repeat < repeats; ++repeat) network->run(*noise);
    return stopwatch.milliseconds();
  };
}

}  // namespace prune

#else

namespace prune {

std::string onnx_runtime_version() {
  refuse(
      "the runtime onnxruntime was not built, for want of onnxruntime_c_api.h; scripts/build "
      "fetches it");
}

onnx::Lender onnx_runtime_loader() {
  onnx_runtime_version();
  return {};
}

onnx::Session onnx_runtime_session(const std::string&) {
  onnx_runtime_version();
  return {};
}

Timed onnx_runtime_timer(const std::string&, const std::vector<Dims>&) {
  onnx_runtime_version();
  return {};
}

}  // namespace prune

#endif
