// ONNX Runtime's CPU provider. Only its header is needed to build; the library is found at run
// time.

#include "prune/latency/runtime.h"
#include "runtime/error.h"

#ifdef PRUNE_ONNX_RUNTIME

#include <dlfcn.h>
#include <glob.h>
#include <onnxruntime_c_api.h>

#include <cstdlib>

#include "proto/onnx/writer.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

/// Its table of functions only ever grows, so a newer header serves for this older version too.
constexpr uint32_t kApiVersion = 11;

/// The system's, then those of Python environments, the active ones first.
std::vector<std::string> likely_libraries() {
  if (const char* named = std::getenv("ORT_DYLIB_PATH")) return {named};
  std::vector<std::string> files{"libonnxruntime.so", "libonnxruntime.so.1"};
  std::vector<std::string> prefixes;
  for (const auto& [variable, below] :
       {std::pair{"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""}, {"HOME", "/.local"}}) {
    if (const char* value = std::getenv(variable)) prefixes.push_back(std::string(value) + below);
  }
  prefixes.emplace_back("/usr/local");
  for (const std::string& prefix : prefixes) {
    for (const char* folder : {"/lib", "/lib/python3*/*-packages/onnxruntime/capi"}) {
      glob_t found{};
      if (glob((prefix + folder + "/libonnxruntime.so*").c_str(), 0, nullptr, &found) == 0)
        files.emplace_back(found.gl_pathv[0]);
      globfree(&found);
    }
  }
  return files;
}

const OrtApiBase& load_api() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  std::string cause;
  for (const std::string& file : likely_libraries()) {
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    // In a namespace of its own, it may have a newer C++ library than ours.
    if (library == nullptr) library = dlmopen(LM_ID_NEWLM, file.c_str(), RTLD_NOW);
    void* entry = library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
    if (entry != nullptr) return *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
    cause = dlerror();
  }
  refuse(
      "ONNX Runtime was not found: 'pip install onnxruntime' in the active environment, or set "
      "ORT_DYLIB_PATH to its libonnxruntime.so ({})",
      cause);
}

template <class Thing>
using OrtHandle = std::unique_ptr<Thing, void (*)(Thing*)>;

class OrtLibrary {
 public:
  /// The environment and its threads are the process's, and stay: two pools would spin against each
  /// other.
  explicit OrtLibrary(int threads) {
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
  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
};

/// A network that is loaded and has its inputs.
class OrtNetwork {
 public:
  OrtNetwork(const OrtLibrary& library, const Graph& graph, int batch)
      : library_(library), api_(*library.api), outputs_(graph.outputs.size()) {
    const std::string model = onnx::exported_model(graph);
    const auto options = library.make(api_.CreateSessionOptions, api_.ReleaseSessionOptions);
    library.check(api_.DisablePerSessionThreads(options.get()));
    session_ = library.make(api_.CreateSessionFromArray, api_.ReleaseSession, library.environment,
                            model.data(), model.size(), options.get());
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const Shape& shape = graph.shape(graph.inputs[i]);
      const Dims dims{batch, shape.c, shape.h, shape.w};
      auto tensor = library.make(api_.CreateTensorAsOrtValue, api_.ReleaseValue, library.allocator,
                                 dims.data(), dims.size(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
      void* values = nullptr;
      library.check(api_.GetTensorMutableData(tensor.get(), &values));
      Random(i).fill({static_cast<float*>(values), static_cast<size_t>(element_count(dims))});
      inputs_.push_back(tensor.get());
      held_.emplace_back(std::move(tensor));
      input_names_.push_back(name_at(api_.SessionGetInputName, i));
    }
    for (size_t i = 0; i < outputs_.size(); ++i)
      output_names_.push_back(name_at(api_.SessionGetOutputName, i));
  }

  double timed_run(int repeats) {
    const Stopwatch stopwatch;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      library_.check(api_.Run(session_.get(), nullptr, input_names_.data(), inputs_.data(),
                              inputs_.size(), output_names_.data(), outputs_.size(),
                              outputs_.data()));
      for (OrtValue*& output : outputs_) api_.ReleaseValue(std::exchange(output, nullptr));
    }
    return stopwatch.milliseconds();
  }

 private:
  const char* name_at(decltype(OrtApi::SessionGetInputName) get_name, size_t index) {
    char* name = nullptr;
    library_.check(get_name(session_.get(), index, library_.allocator, &name));
    held_.emplace_back(
        name, [allocator = library_.allocator](char* text) { allocator->Free(allocator, text); });
    return name;
  }

  const OrtLibrary& library_;
  const OrtApi& api_;
  std::shared_ptr<OrtSession> session_;
  std::vector<std::shared_ptr<void>> held_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::vector<const OrtValue*> inputs_;
  std::vector<OrtValue*> outputs_;
};

/// Without the nodes that cannot be run.
Graph runnable_nodes(const Graph& graph) {
  Graph part = runnable_part(graph);
  std::erase_if(part.nodes, [&](const Node& node) { return !is_runnable(graph, node); });
  return part;
}

class OnnxRuntime final : public Runtime {
 public:
  OnnxRuntime(const DeviceDescription& host, int batch)
      : library_(host.threads),
        platform_{{.name = host.name,
                   .threads = host.threads,
                   .vector_instructions = host.vector_instructions},
                  "onnxruntime",
                  library_.version,
                  batch} {}

  Platform platform() const override { return platform_; }
  int channel_multiple() const override {
    return platform_.device.vector_instructions == "avx512" ? 16 : 8;
  }
  bool fuses_relu() const override { return true; }
  bool folds_batch_norm() const override { return true; }

  Prepared prepare(const Graph& graph, int batch) override {
    const auto network = std::make_shared<OrtNetwork>(library_, runnable_nodes(graph), batch);
    int64_t floats = costs_of(graph).parameters;
    for (const Node& node : graph.nodes)
      floats += batch * (graph.shape(node.input()).size() + graph.shape(node.output()).size());
    return {[network](int repeats) { return network->timed_run(repeats); }, 8 * floats};
  }

 private:
  OrtLibrary library_;
  Platform platform_;
};

}  // namespace

std::unique_ptr<Runtime> open_onnx_runtime(Device& device, const Execution& execution) {
  if (device.is_gpu()) refuse("the runtime onnxruntime is timed on the CPU only");
  return std::make_unique<OnnxRuntime>(device.description(), execution.batch);
}

}  // namespace prune

#else

std::unique_ptr<prune::Runtime> prune::open_onnx_runtime(Device&, const Execution&) {
  refuse(
      "the runtime onnxruntime was not built, for want of onnxruntime_c_api.h; scripts/build "
      "fetches it");
}

#endif
