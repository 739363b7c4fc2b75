// ONNX Runtime's C interface is a table of functions that only ever grows. Calling the few that we
// need by their places in it spares every build the headers, which Debian 12 does not package.

#include "prune/plan/onnx_runtime.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>

#include "proto/files.h"
#include "proto/onnx/writer.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

constexpr uint32_t kApiVersion = 11;

/// Places in OrtApi.
enum class Entry {
  error_message = 2,
  disable_telemetry = 6,
  create_session = 8,
  run = 9,
  create_session_options = 10,
  input_name = 36,
  output_name = 37,
  create_tensor = 48,
  tensor_data = 51,
  free_with_allocator = 76,
  default_allocator = 78,
  release_status = 93,
  release_session = 95,
  release_value = 96,
  release_session_options = 100,
  create_environment = 119,
  disable_session_threads = 120,
  create_threading_options = 121,
  release_threading_options = 122,
  set_threads_within_operators = 147,
  set_threads_between_operators = 148,
};

struct ApiBase {
  void* const* (*table)(uint32_t version);
  const char* (*version)();
};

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

const ApiBase& load_api() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  std::string cause;
  for (const std::string& file : likely_libraries()) {
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    // In a namespace of its own, it may have a newer C++ library than ours.
    if (library == nullptr) library = dlmopen(LM_ID_NEWLM, file.c_str(), RTLD_NOW);
    void* entry = library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
    if (entry != nullptr) return *reinterpret_cast<const ApiBase* (*)()>(entry)();
    cause = dlerror();
  }
  refuse(
      "ONNX Runtime was not found: 'pip install onnxruntime' in the active environment, or set "
      "ORT_DYLIB_PATH to its libonnxruntime.so ({})",
      cause);
}

class Library {
 public:
  using Handle = std::shared_ptr<void>;

  /// The environment and its threads are the process's, and stay: two pools would spin against each
  /// other.
  explicit Library(int threads) : base_(load_api()), table_(base_.table(kApiVersion)) {
    if (table_ == nullptr)
      refuse("ONNX Runtime {} is too old; 1.{} is needed", version(), kApiVersion);
    constexpr int kLogFatal = 4;
    const Handle threading =
        make(Entry::create_threading_options, Entry::release_threading_options);
    call(Entry::set_threads_within_operators, threading.get(), threads);
    call(Entry::set_threads_between_operators, threading.get(), 1);
    starting_threads([&] {
      call(Entry::create_environment, kLogFatal, "prune", threading.get(), &environment);
    });
    call(Entry::disable_telemetry, environment);
    call(Entry::default_allocator, &allocator);
  }

  std::string version() const { return base_.version(); }

  template <class... Arguments>
  void call(Entry entry, Arguments... arguments) const {
    void* status = function<void*, Arguments...>(entry)(arguments...);
    if (status == nullptr) return;
    const std::string message = function<const char*, void*>(Entry::error_message)(status);
    function<void, void*>(Entry::release_status)(status);
    throw std::runtime_error("ONNX Runtime: " + message);
  }

  template <class... Arguments>
  Handle make(Entry create, Entry release, Arguments... arguments) const {
    void* made = nullptr;
    call(create, arguments..., &made);
    return owned(made, release);
  }

  Handle owned(void* thing, Entry release) const { return {thing, function<void, void*>(release)}; }

  void* environment = nullptr;
  void* allocator = nullptr;

 private:
  template <class Result, class... Arguments>
  Result (*function(Entry entry) const)(Arguments...) {
    return reinterpret_cast<Result (*)(Arguments...)>(table_[static_cast<int>(entry)]);
  }

  const ApiBase& base_;
  void* const* table_;
};

class Session {
 public:
  Session(const Library& library, const Graph& graph, int batch)
      : library_(library), outputs_(graph.outputs.size()) {
    constexpr int kFloat = 1;
    const std::string model = onnx::exported_model(graph);
    const Library::Handle options =
        library.make(Entry::create_session_options, Entry::release_session_options);
    library.call(Entry::disable_session_threads, options.get());
    session_ = library.make(Entry::create_session, Entry::release_session, library.environment,
                            model.data(), model.size(), options.get());
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const Shape& shape = graph.shape(graph.inputs[i]);
      const Dims dims{batch, shape.c, shape.h, shape.w};
      inputs_.push_back(
          held_
              .emplace_back(library.make(Entry::create_tensor, Entry::release_value,
                                         library.allocator, dims.data(), dims.size(), kFloat))
              .get());
      float* values = nullptr;
      library.call(Entry::tensor_data, inputs_.back(), &values);
      Random(i).fill({values, static_cast<size_t>(element_count(dims))});
      input_names_.push_back(name_of(Entry::input_name, i));
    }
    for (size_t i = 0; i < outputs_.size(); ++i)
      output_names_.push_back(name_of(Entry::output_name, i));
  }

  double timed_run(int repeats) {
    const Stopwatch stopwatch;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      library_.call(Entry::run, session_.get(), static_cast<void*>(nullptr), input_names_.data(),
                    inputs_.data(), inputs_.size(), output_names_.data(), outputs_.size(),
                    outputs_.data());
      for (void*& output : outputs_)
        library_.owned(std::exchange(output, nullptr), Entry::release_value);
    }
    return stopwatch.milliseconds();
  }

 private:
  const char* name_of(Entry entry, size_t index) {
    char* name = nullptr;
    library_.call(entry, session_.get(), index, library_.allocator, &name);
    const auto copy = std::make_shared<std::string>(name);
    library_.call(Entry::free_with_allocator, library_.allocator, name);
    held_.push_back(copy);
    return copy->c_str();
  }

  const Library& library_;
  Library::Handle session_;
  std::vector<Library::Handle> held_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
};

/// Without the nodes that cannot be run.
Graph runnable_nodes(const Graph& graph) {
  Graph part = runnable_part(graph);
  std::erase_if(part.nodes, [&](const Node& node) { return !is_runnable(graph, node); });
  return part;
}

class OnnxRuntime final : public Runtime {
 public:
  OnnxRuntime(std::map<std::string, std::string> host, int batch)
      : host_(std::move(host)), batch_(batch), library_(std::stoi(host_.at("threads"))) {}

  std::map<std::string, std::string> description() const override {
    std::map<std::string, std::string> all{{"runtime", "onnxruntime"},
                                           {"onnxruntime", library_.version()},
                                           {"batch", std::to_string(batch_)}};
    for (const char* key : {"device", "name", "vector_instructions", "threads"})
      all[key] = host_.at(key);
    return all;
  }

  int channel_multiple() const override {
    return host_.at("vector_instructions") == "avx512" ? 16 : 8;
  }
  bool fuses_relu() const override { return true; }
  bool folds_batch_norm() const override { return true; }

  Prepared prepare(const Graph& graph, int batch) override {
    const auto session = std::make_shared<Session>(library_, runnable_nodes(graph), batch);
    int64_t floats = costs_of(graph).parameters;
    for (const Node& node : graph.nodes)
      floats += batch * (graph.shape(node.input()).size() + graph.shape(node.output()).size());
    return {[session](int repeats) { return session->timed_run(repeats); }, 8 * floats};
  }

 private:
  std::map<std::string, std::string> host_;
  int batch_;
  Library library_;
};

}  // namespace

std::unique_ptr<Runtime> open_onnx_runtime(const Device& device, int batch) {
  if (device.is_gpu()) refuse("the runtime onnxruntime is timed on the CPU only");
  return std::make_unique<OnnxRuntime>(device.description(), batch);
}

}  // namespace prune
