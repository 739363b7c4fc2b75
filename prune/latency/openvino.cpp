// Times in OpenVINO's CPU plugin. Only its headers are needed to build; the library is found at run
// time.

#include "prune/latency/onnx_reader.h"
#include "runtime/error.h"

#ifdef PRUNE_OPENVINO

#include <dlfcn.h>
#include <openvino/c/openvino.h>

#include <cstring>

#include "prune/latency/libraries.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

#define PRUNE_OV(name) reinterpret_cast<decltype(&(name))>(openvino_function(#name))

namespace prune {
namespace {

void* openvino_function(const char* name) {
  static void* const kLibrary =
      open_library({"OpenVINO", "libopenvino_c", "openvino", "libs", "OPENVINO_DYLIB_PATH"});
  void* function = dlsym(kLibrary, name);
  if (function == nullptr) refuse("this OpenVINO is too old: it has no {}", name);
  return function;
}

void check_openvino(ov_status_e status) {
  if (status == OK) return;
  const char* cause = PRUNE_OV(ov_get_last_err_msg)();
  throw std::runtime_error(fmt::format("OpenVINO: {}", cause != nullptr ? cause : "it failed"));
}

template <class Thing, class Create>
std::shared_ptr<Thing> made_by(Create create, void (*release)(Thing*)) {
  Thing* thing = nullptr;
  check_openvino(create(&thing));
  return {thing, release};
}

void fix_dimensions(const ov_model_t* model, const std::vector<Dims>& inputs) {
  std::vector<size_t> ports;
  std::vector<std::vector<ov_dimension_t>> dimensions;
  std::vector<ov_partial_shape_t> shapes;
  dimensions.reserve(inputs.size());
  for (const Dims& dims : inputs) {
    ports.push_back(ports.size());
    std::vector<ov_dimension_t>& own = dimensions.emplace_back();
    for (const int64_t extent : dims) own.push_back({extent, extent});
    shapes.push_back({{std::ssize(dims), std::ssize(dims)}, own.data()});
  }
  check_openvino(
      PRUNE_OV(ov_model_reshape_by_port_indexes)(model, ports.data(), shapes.data(), ports.size()));
}

void fill_input(const ov_infer_request_t* request, size_t index) {
  const auto tensor = made_by(
      [&](ov_tensor_t** made) {
        return PRUNE_OV(ov_infer_request_get_input_tensor_by_index)(request, index, made);
      },
      PRUNE_OV(ov_tensor_free));
  void* data = nullptr;
  size_t bytes = 0;
  ov_element_type_e type{};
  check_openvino(PRUNE_OV(ov_tensor_data)(tensor.get(), &data));
  check_openvino(PRUNE_OV(ov_tensor_get_byte_size)(tensor.get(), &bytes));
  check_openvino(PRUNE_OV(ov_tensor_get_element_type)(tensor.get(), &type));
  // As bytes or as halves, this is an ordinary number.
  constexpr int kFiller = 0x38;
  std::memset(data, kFiller, bytes);
  if (type == F32) Random(index).fill({static_cast<float*>(data), bytes / sizeof(float)});
}

class OpenVino final : public OnnxReadingRuntime {
 public:
  OpenVino(Device& device, int batch) : OnnxReadingRuntime("openvino", device, batch) {
    ov_version_t version{};
    check_openvino(PRUNE_OV(ov_get_openvino_version)(&version));
    platform_.runtime_version = version.buildNumber;
    PRUNE_OV(ov_version_free)(&version);
    core_ = made_by(PRUNE_OV(ov_core_create), PRUNE_OV(ov_core_free));
  }

  /// It compiles each model, which takes far longer than to time it.
  int most_timed_widths() const override { return 6; }

 private:
  Timed timer(const std::string& bytes, const std::vector<Dims>& inputs) override {
    const auto model = made_by(
        [&](ov_model_t** made) {
          return PRUNE_OV(ov_core_read_model_from_memory_buffer)(core_.get(), bytes.data(),
                                                                 bytes.size(), nullptr, made);
        },
        PRUNE_OV(ov_model_free));
    fix_dimensions(model.get(), inputs);
    const std::string threads = std::to_string(pool_size());
    std::shared_ptr<ov_compiled_model_t> compiled;
    starting_threads([&] {
      compiled = made_by(
          [&](ov_compiled_model_t** made) {
            return PRUNE_OV(ov_core_compile_model)(core_.get(), model.get(), "CPU", 4, made,
                                                   "INFERENCE_NUM_THREADS", threads.c_str(),
                                                   "ENABLE_CPU_PINNING", "NO");
          },
          PRUNE_OV(ov_compiled_model_free));
    });
    const auto request = made_by(
        [&](ov_infer_request_t** made) {
          return PRUNE_OV(ov_compiled_model_create_infer_request)(compiled.get(), made);
        },
        PRUNE_OV(ov_infer_request_free));
    for (size_t index = 0; index < inputs.size(); ++index) fill_input(request.get(), index);
    return
        [core = core_, compiled, request, infer = PRUNE_OV(ov_infer_request_infer)](int repeats) {
          const Stopwatch stopwatch;
          for (int repeat = 0; repeat < repeats; ++repeat) check_openvino(infer(request.get()));
          return stopwatch.milliseconds();
        };
  }

  std::shared_ptr<ov_core_t> core_;
};

}  // namespace

std::unique_ptr<Runtime> open_openvino_runtime(Device& device, const Execution& execution) {
  return std::make_unique<OpenVino>(device, execution.batch);
}

}  // namespace prune

#else

namespace prune {

std::unique_ptr<Runtime> open_openvino_runtime(Device&, const Execution&) {
  refuse(
      "the runtime openvino was not built, for want of openvino/c/openvino.h; scripts/build "
      "fetches it");
}

}  // namespace prune

#endif
