#include "prune/latency/ort_library.h"

#include "runtime/error.h"

#ifdef PRUNE_ONNX_RUNTIME

#include <dlfcn.h>

#include <algorithm>

#include "proto/onnx/writer.h"
#include "prune/latency/elements.h"
#include "prune/latency/ort_api.h"
#include "prune/recipe/names.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

/// By the driver's library. ONNX Runtime uses the first GPU.
std::string first_gpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) throw std::runtime_error("this machine has no NVIDIA driver");
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto name_of = reinterpret_cast<int (*)(char*, int, int)>(dlsym(driver, "cuDeviceGetName"));
  std::array<char, 256> name{};
  if (start(0) != 0 || name_of(name.data(), name.size() - 1, 0) != 0)
    throw std::runtime_error("NVIDIA's driver finds no GPU");
  return name.data();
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
  /// With `insists`, it throws unless the provider takes every node.
  OrtNetwork(const std::string& model, bool threaded, const OrtProvider& provider = {},
             bool insists = false) {
    const auto options = library_.make(api_.CreateSessionOptions, api_.ReleaseSessionOptions);
    if (provider.is_gpu())
      library_.add_provider(options.get(), provider,
                            model.find("DequantizeLinear") != std::string::npos);
    if (provider.sums_exactly)
      library_.check(api_.AddSessionConfigEntry(options.get(), "session.x64quantprecision", "1"));
    if (insists)
      library_.check(
          api_.AddSessionConfigEntry(options.get(), "session.disable_cpu_ep_fallback", "1"));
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

  /// Copies the inputs to the GPU once, and gives a way to run on them and wait for the end.
  std::function<void()> bound_on_gpu(const std::vector<OrtHandle<OrtValue>>& inputs) const {
    const std::shared_ptr binding =
        library_.make(api_.CreateIoBinding, api_.ReleaseIoBinding, session_.get());
    const auto gpu = library_.make(api_.CreateMemoryInfo, api_.ReleaseMemoryInfo, "Cuda",
                                   OrtDeviceAllocator, 0, OrtMemTypeDefault);
    for (size_t k = 0; k < inputs.size(); ++k)
      library_.check(api_.BindInput(binding.get(), input_names_[k], inputs[k].get()));
    for (const char* name : output_names_)
      library_.check(api_.BindOutputToDevice(binding.get(), name, gpu.get()));
    library_.check(api_.SynchronizeBoundInputs(binding.get()));
    return [this, binding] {
      library_.check(api_.RunWithBinding(session_.get(), nullptr, binding.get()));
    };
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

onnx::Lender onnx_runtime_loader(const OrtProvider& provider) {
  ort_library();
  return [provider](const std::string& model) -> onnx::Session {
    return [network = std::make_shared<OrtNetwork>(model, true, provider)](
               const std::vector<Tensor>& inputs) { return network->outputs_for(inputs, false); };
  };
}

Timed onnx_runtime_timer(const std::string& model, const std::vector<Dims>& inputs,
                         const OrtProvider& provider) {
  // In this order, so that what is bound goes before its session does.
  struct Runner {
    OrtNetwork network;
    std::vector<OrtHandle<OrtValue>> noise{};
    std::function<void()> on_gpu{};
  };
  const auto runner = std::make_shared<Runner>(Runner{{model, true, provider}});
  for (const Dims& dims : inputs) {
    Tensor tensor(dims);
    Random(runner->noise.size()).fill(tensor.mutable_values());
    runner->noise.push_back(runner->network.input(runner->noise.size(), tensor));
  }
  if (provider.is_gpu()) {
    runner->on_gpu = runner->network.bound_on_gpu(runner->noise);
    // The first run builds the engine, or searches for algorithms. The next ones raise the clocks.
    constexpr int kWarmingRuns = 10;
    for (int run = 0; run < kWarmingRuns; ++run) runner->on_gpu();
  }
  return [runner](int repeats) {
    const Stopwatch stopwatch;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      if (runner->on_gpu) {
        runner->on_gpu();
      } else {
        runner->network.run(runner->noise);
      }
    }
    return stopwatch.milliseconds();
  };
}

bool takes_every_node(const OrtProvider& provider, const std::string& model) {
  try {
    const OrtNetwork network(model, true, provider, true);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::string gpu_behind(const OrtProvider& provider) {
  try {
    std::string name = first_gpu();
    const Shape shape{8, 8, 8};
    const OrtNetwork network(
        onnx::exported_model(one_layer(shape, Convolution{8, Window::square(1)})), true, provider,
        true);
    network.outputs_for({Tensor(Dims{1, shape.c, shape.h, shape.w})}, true);
    return name;
  } catch (const std::runtime_error& failure) {
    refuse(
        "the provider '{}' cannot run here: {}. It needs an NVIDIA GPU, and the package "
        "onnxruntime-gpu in place of onnxruntime",
        kProviderNames[static_cast<int>(provider.kind)], failure.what());
  }
}

}  // namespace prune

#else

namespace prune {

std::string onnx_runtime_version() {
  refuse(
      "the runtime onnxruntime was not built, for want of onnxruntime_c_api.h; scripts/build "
      "fetches it");
}

std::string gpu_behind(const OrtProvider&) { return onnx_runtime_version(); }

bool takes_every_node(const OrtProvider&, const std::string&) { return false; }

onnx::Lender onnx_runtime_loader(const OrtProvider&) {
  onnx_runtime_version();
  return {};
}

onnx::Session onnx_runtime_session(const std::string&) {
  onnx_runtime_version();
  return {};
}

Timed onnx_runtime_timer(const std::string&, const std::vector<Dims>&, const OrtProvider&) {
  onnx_runtime_version();
  return {};
}

}  // namespace prune

#endif
